"""Where each network and its splits are published, and which reader converts the files."""

# ruff: noqa: E501  (a sum stays on the line of its file)

from collections.abc import Callable
from dataclasses import dataclass

from varcoef.datasets import network_formats as formats
from varcoef.datasets import split_formats
from varcoef.datasets.cache import Remote, github


@dataclass(frozen=True)
class NetworkSource:
    """A publisher's files, in the order in which their reader takes them."""

    remotes: list[Remote]
    read: Callable[..., formats.Parts]
    node_type: type = int
    placeholders: bool = False  # whether nodes without features stand for absent papers


@dataclass(frozen=True)
class SplitSource:
    """The files of official splits; their reader takes the stored network, and then these."""

    remotes: list[Remote]
    read: Callable[..., split_formats.Splits]


def _files(repository: str, revision: str, prefix: str, sums: dict[str, str]) -> list[Remote]:
    return [Remote(github(repository, revision, prefix + end), sums[end]) for end in sums]


_CORA_JSON = _files(
    "APEX-WSU/CoRA",
    "544a15315eaa1278f387594949f3031f35fb90f4",
    "",
    {
        "classification_papers.json": "a1739fc47a9b6551b5f1e3a26e889e6d26063f92cb4e69c28871c7005ba12693",
        "paper_references.json": "0c101060e6f2b22febef30a8344a2493dd2ac799b78f35d301ab2440db4fc391",
        "paper_terms.json": "97b448a34d1dde2c413e44e1621d85b3be1a568f5bd7c7a84f9cc78031d3a5dd",
        "term_dictionary.json": "a619ea409de1dda53cccb81f92593e07725a7c23a5ddabcf641bb4463d1e6bf1",
    },
)
_CORA_KONECT = _files(
    "antonsokol57/LPPH",
    "75db9740c54347e06f4a3cdc69fb59a06a5ce92a",
    "data/subelj_cora/",
    {
        "ent.subelj_cora_cora.id.name": "ef16a127618a30e53eb27af02d313ad94bc66334ce6430b2805572a3b3351a2a",
        "ent.subelj_cora_cora.class.name": "9a254f7d6e4c274d0154fe5a67ba7cea911f1e573843cf31666f4c197e2099b5",
        "out.subelj_cora_cora": "153646fea2d766babd67c60ffb156494fb187e048c9472e07fb57a4221b5b5b4",
    },
)
_CORA = _files(
    "tkipf/pygcn",
    "1600b5b748b3976413d1e307540ccc62605b4d6d",
    "data/cora/cora.",
    {
        "content": "b8ebed0fd45e53995abafd1b70cf6a9fcc8f86abc5826d69b97fe6ca46e9c8ee",
        "cites": "ec1a372391b7f0f60a6aff0084e8abd8f19f0faa7e1f2441a41c492042d5945e",
    },
)
_CITESEER = _files(
    "bwilder0/clusternet",
    "HEAD",
    "data/citeseer/citeseer_old.",
    {
        "content": "de4a3ca98626d77193f27af5c976b981a56080e6273c4e1c05764a95d2143ff8",
        "cites": "cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
    },
)
_PLANETOID = "kimiyoung/planetoid", "af6abf468a772cc055bec88c52e4d6f51b7c37e3"
_PLANETOID_CITESEER = _files(
    *_PLANETOID,
    "data/ind.citeseer.",
    {
        "allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
        "ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
        "tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
        "ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
        "graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
        "test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
    },
)
_PLANETOID_CORA = _files(
    *_PLANETOID,
    "data/ind.cora.",
    {
        "allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
        "ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
        "tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
        "ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
        "graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
        "test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
    },
)
_PLANETOID_PUBMED = _files(
    *_PLANETOID,
    "data/ind.pubmed.",
    {
        "allx": "508e538e2abdccdd54c4d3e9f49d638b4af7107d85845f66ddea5a5152658b7e",
        "ally": "0c37bbe3b5014ec365e9d393cf4791925e5ed94fb194305d74f064a8d7b50f0e",
        "tx": "4eb5f5d0f30f26497eb0ac6ac9719d09c67e284f1ed0385c93f3ef27a671da3d",
        "ty": "ee2e0d4819d9fbcc403689c3bf2e49face401b605932f093bc58ab6461130fdd",
        "graph": "5b89f0036ca22909471f1e6558eb42fa06e0c730a577bde5b058b40638f81dc9",
        "test.index": "b101d421688bbaecbd82e8a18f1e282378d6830f3a37666f28ebc47f844341b5",
    },
)
_ACTOR, _CHAMELEON, _MINESWEEPER, _SQUIRREL, _TOLOKERS = _files(
    "yandex-research/heterophilous-graphs",
    "a431395582e929d88271309716bea4fe24ce6318",
    "data/",
    {
        "actor.npz": "c350eef06b2c2a9bf8218be2b57cac6d4003d0922eb597a039e9123f75817816",
        "chameleon_filtered.npz": "bf46f07e1fb5249280447e5fe3100f3e82fc4b93ad1e13ffcfdec924b6ac0bb5",
        "minesweeper.npz": "e664c8dacf1e8ac466c2c09ed4b237bd2c5541f47a6eae9c6092cb87f16412b3",
        "squirrel_filtered.npz": "f06370ffb3116c5de8b7a600005400b2293c025e0ce2f6916d8201a825505ac7",
        "tolokers.npz": "dacf3ac94cec53d03cd2adb5255c08b33dee1656c33ca8164a464bd9450a1667",
    },
)
_PHOTO_SPLIT = _files(
    "LUOyk1999/tunedGNN",
    "23f9604e8b13a9a6d3faa2f691cd844006979153",
    "medium_graph/data/",
    {"amazon-photo_split.npz": "0609f6ab15ddabfe33a34f10d960d09499e634472f72104abb1f3be858127432"},
)

NETWORKS: dict[str, NetworkSource | None] = {
    "actor": NetworkSource([_ACTOR], formats.read_edge_arrays),
    "amazon_photo": None,  # saved by the user: there is no reader for its pickled arrays
    "chameleon_filtered": NetworkSource([_CHAMELEON], formats.read_edge_arrays),
    "citeseer": NetworkSource(_CITESEER, formats.read_linqs, node_type=str),
    "cora": NetworkSource(_CORA, formats.read_linqs),
    "cora_large": NetworkSource([*_CORA_KONECT, *_CORA_JSON[2:]], formats.read_cora_konect),
    "cora_titles": NetworkSource(_CORA_JSON, formats.read_cora_json),
    "minesweeper": NetworkSource([_MINESWEEPER], formats.read_edge_arrays),
    "planetoid_citeseer": NetworkSource(
        _PLANETOID_CITESEER, formats.read_planetoid, placeholders=True
    ),
    "pubmed": NetworkSource(_PLANETOID_PUBMED, formats.read_planetoid),
    "squirrel_filtered": NetworkSource([_SQUIRREL], formats.read_edge_arrays),
    "tolokers": NetworkSource([_TOLOKERS], formats.read_edge_arrays),
}

SPLITS = {
    "actor": SplitSource([_ACTOR], split_formats.read_mask_arrays),
    "amazon_photo": SplitSource(_PHOTO_SPLIT, split_formats.read_node_numbers),
    "chameleon_filtered": SplitSource([_CHAMELEON], split_formats.read_mask_arrays),
    "cora": SplitSource(_PLANETOID_CORA, split_formats.read_matched_planetoid),
    "minesweeper": SplitSource([_MINESWEEPER], split_formats.read_mask_arrays),
    "planetoid_citeseer": SplitSource(_PLANETOID_CITESEER[-1:], split_formats.read_test_index),
    "pubmed": SplitSource(_PLANETOID_PUBMED[-1:], split_formats.read_test_index),
    "squirrel_filtered": SplitSource([_SQUIRREL], split_formats.read_mask_arrays),
    "tolokers": SplitSource([_TOLOKERS], split_formats.read_mask_arrays),
}
