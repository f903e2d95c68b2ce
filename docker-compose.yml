# Neo4j Community for hetgraph, reachable from this machine alone.
#
#   export NEO4J_PASSWORD=...        8 characters or more and no slash; the first start stores it in the volume
#   docker compose up --wait
#   hetgraph run sample --neo4j bolt://127.0.0.1:7687
services:
  neo4j:
    image: neo4j:5.26.30-community
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    volumes:
      - neo4j-data:/data
    # In a setting's name, the image reads _ as a dot and __ as an underscore.
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of 8 characters or more}"
      NEO4J_server_memory_heap_max__size: "${HETGRAPH_NEO4J_HEAP:-2g}"
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_db_tx__log_preallocate: "false"
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_db_checkpoint_interval_time: 1m
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--output-document=/dev/null", "http://127.0.0.1:7474"]
      interval: 3s
      start_period: 2m
    stop_grace_period: 1m

volumes:
  neo4j-data:
