"""The node and edge types that have a meaning of their own. Any others may stand beside them."""

USER, ITEM, TAG = "User", "Item", "Tag"
RATED, TRUSTS, TAGGED, HAS_TAG = "RATED", "TRUSTS", "TAGGED", "HAS_TAG"

ENDS = {RATED: (USER, ITEM), TRUSTS: (USER, USER), TAGGED: (USER, TAG), HAS_TAG: (ITEM, TAG)}


def weight_name(edge_type: str) -> str:
    """What an edge's weight is called in tables and in Neo4j."""
    return "rating" if edge_type == RATED else "weight"
