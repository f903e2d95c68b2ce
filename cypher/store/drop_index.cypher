// Drop an index that a load made
DROP INDEX <<index>> IF EXISTS
