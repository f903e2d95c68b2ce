// One hop where relationships are not one for one the graph's edges: parallel ones that merge, or shares of TAGGED.
CALL (n) {
  MATCH (n)<<arrow>>(m) WHERE NOT id(r) IN <<skipped>>
  RETURN m, <<weight>> AS weight, 1 AS edges
  UNION ALL
  UNWIND <<merged>>[toString(id(n))] AS edge
  MATCH (m) WHERE id(m) = edge[0]
  RETURN m, edge[1] AS weight, edge[2] AS edges
}
WITH * WHERE <<condition>>
WITH m AS n, <<sums>>
