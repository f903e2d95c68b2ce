"""A dataset's name, a folder or an archive to a graph."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, RATED, TAGGED, TRUSTS, USER
from hetgraph.readers.datasets import DATASETS, dataset_name, fetch
from hetgraph.readers.files import File, opened
from hetgraph.readers.formats import SUFFIXES, read_file
from hetgraph.readers.layouts import LAYOUTS, Layout
from hetgraph.readers.loader import Loader, kind_of
from hetgraph.readers.overlap import check_overlap
from hetgraph.readers.roles import squeezed

OWN_TABLES = {
    "ratings": (RATED, *ENDS[RATED]),
    "trust": (TRUSTS, *ENDS[TRUSTS]),
    "tags": (TAGGED, *ENDS[TAGGED]),
    "item_tags": (HAS_TAG, *ENDS[HAS_TAG]),
    "items": (ITEM,),
}
"""What each of the options for users' own tables holds."""

_STEMS = {
    "ratings rating interactions reviews pairs": OWN_TABLES["ratings"],
    "trust trusts friends follows": OWN_TABLES["trust"],
    "tags": OWN_TABLES["tags"],
    "itemtags genres": OWN_TABLES["item_tags"],
    "items movies products books": OWN_TABLES["items"],
    "users customers": (USER,),
}
# Datasets whose files have names that anyone's might have, by: ratings, rated items, whether they are implicit.
_BY_SIZE = {
    (35_494, 2_071, False): "filmtrust",
    (100_836, 9_724, False): "ml-latest-small",
    (100_000, 1_682, False): "ml-100k",
    (1_000_209, 3_706, False): "ml-1m",
    (1_000_209, 3_706, True): "ml-1m-pairs",
}


def read_source(source: str, loader: Loader) -> HeteroGraph:
    """Read a path or, if there is none of that name, a named dataset."""
    limit, path, name = loader.options.max_unpacked_gb, Path(source).expanduser(), None
    if not (source and path.exists()) and not (name := dataset_name(source)):
        if "://" in source:
            raise HetgraphError(f"hetgraph downloads only its named datasets. Download {source} and give its path.")
        if path.suffix or len(path.parts) > 1:
            raise HetgraphError(f"Cannot read {source}: No such file or directory.")
        raise unknown("dataset or folder", source, ["sample", *DATASETS])
    with ExitStack() as stack:
        paths = fetch(name, limit) if name else [path]
        files = Layout([file for each in paths for file in stack.enter_context(opened(each, limit))], loader)
        reader = next((reader for marks, reader in LAYOUTS if all(map(files.find, marks))), None)
        found = reader(files) if reader else None
        if not reader:
            _own_tables(source, list(files.files), loader)
    graph = loader.builder.build()
    if not found and (rated := graph.edges.get(RATED)):
        found = _BY_SIZE.get((len(rated), int(np.count_nonzero(np.bincount(rated.columns))), graph.implicit))
    return replace(graph, dataset=name or found)


def _own_tables(source: str, files: list[File], loader: Loader) -> None:
    """Read tables that are named after what they hold. A table on its own holds ratings."""
    tables = [file for file in files if Path(file.name).suffix in SUFFIXES]
    chosen = [
        (names, file)
        for stems, names in _STEMS.items()
        for file in tables
        if squeezed(Path(file.name).stem) in stems.split()
    ]
    if not chosen and len(tables or files) == 1:
        chosen = [(OWN_TABLES["ratings"], (tables or files)[0])]
    if not chosen:
        raise HetgraphError(
            f"{source} has no known layout. It holds {listing(file.name for file in files) or 'no files'}. "
            "Name the tables with --ratings, --trust, --tags, --item-tags and --items."
        )
    for names, file in chosen:
        if len(rivals := [other.name for kind, other in chosen if kind == names]) > 1:
            raise HetgraphError(f"{source} has several {kind_of(names).name} tables: {listing(rivals)}. Keep one.")
        loader.add(names, read_file(file, loader.options, kind_of(names).name))
    if unread := [file.name for file in tables if all(file is not other for _, other in chosen)]:
        note(f"Not read from {source}: {listing(unread)}.")
    check_overlap(loader.mentions, loader.earlier)
