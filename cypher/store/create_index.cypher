// Let people's own queries find a node by its id
CREATE INDEX <<index>> IF NOT EXISTS FOR (n:<<label>>) ON (n.id)
