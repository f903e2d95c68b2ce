// The labels, relationship types and property keys in use
RETURN COLLECT { CALL db.labels() YIELD label RETURN label },
       COLLECT { CALL db.relationshipTypes() YIELD relationshipType RETURN relationshipType },
       COLLECT { CALL db.propertyKeys() YIELD propertyKey RETURN propertyKey }
