// Schema
// Each type of edge, the labels that it joins, its properties and its count.
MATCH (source)-[edge]->(target)
WITH labels(source) AS source, type(edge) AS type, labels(target) AS target, keys(edge) AS keys,
     edge._hetgraph_derived IS NOT NULL AS derived, count(*) AS edges
WITH source, type, target, derived, sum(edges) AS edges, collect(keys) AS keys
RETURN source, type, target, edges, derived,
       COLLECT {
         UNWIND keys AS some
         UNWIND some AS key
         WITH DISTINCT key WHERE NOT key STARTS WITH '_hetgraph'
         RETURN key ORDER BY key
       } AS properties
ORDER BY derived, type
