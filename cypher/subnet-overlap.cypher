// Subnet overlap
// How many stored SOCIAL edges each combination of subnets explains. It needs: hetgraph build-relations social
MATCH (:User)-[edge:SOCIAL]->(:User)
WITH edge.subnets AS subnets, count(*) AS edges
WITH collect({subnets: subnets, edges: edges}) AS groups, sum(edges) AS total
UNWIND groups AS group
RETURN group.subnets AS subnets, group.edges AS edges, 1.0 * group.edges / total AS share
ORDER BY edges DESC, subnets
