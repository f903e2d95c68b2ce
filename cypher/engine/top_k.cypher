// The best neighbours of some nodes, rounded and ordered as in every engine
UNWIND range(0, size($nodes) - 1) AS i
MATCH (x) WHERE id(x) = $nodes[i]
WITH i, x, <<own_total>> AS own
CALL (i, x, own) {
  WITH x AS n, 1.0 AS paths, 1 AS overlap
  <<hops>>
  WITH n, paths WHERE <<condition>>
  WITH id(n) AS y, floor(<<score>> * $precision + $half) AS score WHERE score >= $lowest
  WITH y, score ORDER BY score DESC, <<position>> LIMIT $top_k
  RETURN collect(y) AS neighbours, collect(score) AS scores
}
RETURN i, neighbours, scores
