"""Files as editors save them give the same result as clean ones."""

import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import GRID, WALK, grid_policy

import secateur
from secateur import Binding, InputError, Policy

PROPERTIES = """const int K = 9;
"arrives": P=? [ !"hole"
    U<=K "goal" ];
P<0.01 [ F "hole" ]
"""
BINDING = json.dumps(
    {"features": ["x", "y"], "actions": ["east", "north", "west"], "disabled": "mask"}, indent=2
)
# In Latin-1, Ã is the start of a longer character of UTF-8, and \x85 is a line end to Unicode.
COMMENTS = ["", " // café", " // \x85 voilà Ã", " /* naïve */"]


@dataclass
class Editor:
    encoding: str
    line_end: str
    space: str
    comment: str
    final_line_end: bool

    def save(self, path, text):
        comment = "" if path.suffix == ".json" else self.comment
        lines = [line.replace(" ", self.space) + comment for line in text.splitlines()]
        text = self.line_end.join(lines) + self.line_end * self.final_line_end
        path.write_bytes(text.encode(self.encoding))
        return path


CLEAN = Editor("utf-8", "\n", " ", "", True)
EDITORS = st.builds(
    Editor,
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([" ", "\t"]),
    st.sampled_from(COMMENTS),
    st.booleans(),
)


def check(editor, folder, model=GRID):
    folder.mkdir(exist_ok=True)
    result = secateur.check(
        editor.save(folder / "my model.prism", model),
        Policy(grid_policy().network, Binding()),
        properties=editor.save(folder / "my model.props", PROPERTIES),
        binding=editor.save(folder / "my binding.json", BINDING),
    )
    return result.states, result.transitions, result.results


@settings(max_examples=60)
@given(EDITORS)
def test_the_editor_does_not_change_the_result(tmp_path, editor):
    assert check(editor, tmp_path / "Mes modèles [2]") == check(CLEAN, tmp_path / "clean")


@settings(max_examples=30)
@given(EDITORS)
def test_nor_the_place_of_a_mistake(tmp_path, editor):
    with pytest.raises(InputError, match=r"model\.prism:6:11: unknown name z"):
        check(editor, tmp_path, GRID.replace("[north] y", "[north] z"))


def test_joined_files_have_a_byte_order_mark_in_the_middle(value):
    assert value(f'\ufeff{WALK}\ufefflabel "pit" = s=3;', 'Pmin=? [ F "pit" ]') == 0


def test_utf_16_is_refused_by_name(value):
    with pytest.raises(InputError, match="UTF-16"):
        value(WALK.encode("utf-16"), "true")


def test_a_model_may_come_through_a_pipe():
    out, into = os.pipe()
    os.write(into, WALK.encode())
    os.close(into)
    assert secateur.check(f"/dev/fd/{out}", property="true").states == 4
    os.close(out)
