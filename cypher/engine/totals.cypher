// A total for each node, over the sums of the paths that leave it
UNWIND $nodes AS node
MATCH (x) WHERE id(x) = node
CALL (x) {
  WITH x AS n, 1.0 AS paths, 1 AS overlap
  <<hops>>
  RETURN toFloat(sum(<<term>>)) AS total
}
RETURN collect(node), collect(total)
