import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import GROUPS, PER_CLUSTER, TABLE, group_variables, mean
from cropload.io.date_variables import read_overrides, variables_text
from cropload.io.gltf import encode_glb
from cropload.synth.date_bunch import grow_bunch
from cropload.synth.date_mesh import bunch_meshes


def grown(group, count, overrides=None, bare_per="bunch"):
    variables = group_variables(*group, overrides)
    return [grow_bunch(np.random.default_rng(seed), variables, bare_per) for seed in range(count)]


def test_the_table_has_the_papers_nineteen_variables():
    assert [v.symbol for v in TABLE.values() if v.symbol] == [f"p{n}" for n in range(1, 20)]
    late = group_variables("bottom", "late")
    assert (late["lean_deg"], late["reach_cm"], late["shed_pct"]) == ((60, 90), (50, 70, 85), (60,))
    assert group_variables("middle", "early")["rachis_hidden_cm"] == (17, 19, 25)


@pytest.mark.parametrize("group", GROUPS)
def test_drawn_variables_follow_the_table(group):
    bunches, variables = grown(group, 120), group_variables(*group)
    for name in variables.keys() - set(PER_CLUSTER):
        values, spread = [bunch.drawn[name] for bunch in bunches], variables[name]
        least, span = spread[0], spread[-1] - spread[0]
        if not span:
            assert set(values) == {least}
            continue
        shape = (
            stats.uniform(least, span)
            if len(spread) == 2
            else stats.triang((spread[1] - least) / span, least, span)
        )
        assert stats.kstest(values, shape.cdf).pvalue > 1e-4, name
    spikelets = np.mean([bunch.load.spikelets for bunch in bunches], 0)
    assert spikelets == pytest.approx(mean(variables["spikelets"]) * np.array([0.5, 0.3, 0.2]), rel=0.08)
    least, most = variables["fruitlets"]
    assert least - 4 < np.mean([bunch.per_outer_spikelet for bunch in bunches]) < most + 4


def test_without_jitter_tips_are_level_and_inner_clusters_stay_inside():
    (bunch,) = grown(("top", "early"), 1, {"disorder": 0, "p10": 80, "p12": 12})
    tips = bunch.curves[:, -1]
    assert tips[:, 1] == pytest.approx(80, abs=1.5)
    assert np.hypot(tips[:, 0], tips[:, 2]) == pytest.approx(
        12 * np.array([1, 0.66, 0.4])[bunch.cluster], rel=0.05
    )


def test_later_bunches_are_wider_and_less_orderly():
    def radii(group):
        return np.hstack([np.hypot(*b.curves[b.cluster == 0, -1, ::2].T) for b in grown(group, 5)])

    early, late = radii(("top", "early")), radii(("top", "late"))
    assert late.mean() > 3.5 * early.mean() and late.std() > 3.5 * early.std()


def test_the_way_the_bare_length_is_drawn_decides_how_much_cuts_vary():
    group = ("top", "early")
    cuts = {
        way: [Policy().cut_cm(b.load, group_variables(*group)) for b in grown(group, 40, None, way)]
        for way in ("fixed", "spikelet", "bunch")
    }
    assert np.mean(cuts["fixed"]) == pytest.approx(30.67 + 12 / (1.3 * 0.84), abs=0.6)
    assert np.std(cuts["fixed"]) < np.std(cuts["spikelet"]) < 0.4 * np.std(cuts["bunch"])


def test_counted_fruitlets_set_the_density():
    bunches = grown(("top", "late"), 10, {"p13": 50})
    assert np.mean([bunch.per_outer_spikelet for bunch in bunches]) == pytest.approx(50, rel=0.03)


@settings(max_examples=40, deadline=None)
@given(st.data())
def test_any_allowed_values_give_a_finite_bunch(data):
    free = sorted(TABLE.keys() - {*PER_CLUSTER, "clusters", "fruitlets"})
    names = data.draw(st.sets(st.sampled_from(free), max_size=4))
    overrides = {name: data.draw(st.floats(*TABLE[name].limits)) for name in sorted(names)}
    (bunch,) = grown(("bottom", "late"), 1, overrides)
    assert np.isfinite(bunch.curves).all() and np.isfinite(bunch.centres).all()
    cut_cm = Policy().cut_cm(bunch.load, group_variables("bottom", "late", overrides))
    assert (cut_cm is None) == (bunch.per_outer_spikelet <= 12)


def test_a_file_overrides_all_groups_then_one_and_a_line_overrides_both(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        "P14 = [5, 8]\nshed_pct = 30\narc = 1\n[Top-Early]\np17 = 10\n[top-late]\np17 = 70\n"
    )
    overrides = read_overrides("top", "early", path, ["arc=0.5"])
    assert overrides == {"bare_cm": (5, 8), "shed_pct": (10,), "arc": (0.5,)}


@pytest.mark.parametrize("overrides", [{}, {"p13": [20, 30]}])
def test_written_variables_read_back(tmp_path, overrides):
    variables, path = group_variables("middle", "late", overrides), tmp_path / "variables.toml"
    path.write_text(variables_text(variables))
    assert group_variables("middle", "late", read_overrides("middle", "late", path)) == variables


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bare = 5", r"bare_cm\?"),
        ("p14 = [8, 5]", "least, most"),
        ("p14 = 'five'", "takes numbers"),
        ("p14 = nan", "takes numbers"),
        ("p6 = 1e9", "from 5 to 200"),
        ("p14 = 5\nbare_cm = 6", "twice"),
        ("p13 = 5\np16 = 1", "follows from"),
        ("p7 = 2", "number of values"),
        ("p9 = [0.5, 0.5, 0.5]", "add up"),
        ("[summer]\np14 = 5", "top-early"),
        ("p14 = 5,5", "not TOML"),
    ],
)
def test_bad_variables_are_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        group_variables("top", "early", read_overrides("top", "early", tmp_path / "mine.toml"))


def test_the_3d_model_is_gltf_in_metres_with_its_faces_outwards():
    (bunch,) = grown(("bottom", "late"), 1)
    meshes = bunch_meshes(bunch, np.full((3, 3), 0.5))
    for mesh in meshes:
        a, b, c = mesh.points_m[mesh.triangles.T]
        assert (
            np.einsum("ij,ij->i", np.cross(b - a, c - a), mesh.normals[mesh.triangles].sum(1)) > -1e-9
        ).all()
    content = encode_glb(meshes)
    magic, version, length, text_length = struct.unpack_from("<4sIII", content)
    document = json.loads(content[20 : 20 + text_length])
    assert (magic, version, length) == (b"glTF", 2, len(content))
    assert [node["name"] for node in document["nodes"]] == ["rachis", "spikelets", "fruitlets"]
    assert document["buffers"][0]["byteLength"] == len(content) - 28 - text_length
    assert document["accessors"][0]["min"][1] == pytest.approx(-0.2)
