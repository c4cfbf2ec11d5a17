import json
import re

import pytest

from stretto_optimization import (
    FewShot,
    Given,
    InsertNode,
    Optimizer,
    PromotionError,
    SetConfig,
    SetInstruction,
    exact_match,
    lineage,
    promote,
    read_spec,
)

BLUEPRINT = """\
# The colour desk.
metadata:
  name: shop
  version: 1.10  # bumped by promotions
providers:
  main: {model: gpt-4o}
  cheap: {model: "gpt-4o"}
  broken: {model: gpt-4o}

agents:
  # Does the work.
  namer:
    prompt: PROMPT
    # Keep it on the big model.
    provider: main
    settings: &calm {temperature: 0}
  echo:
    prompt: 'Repeat it.'
    provider: main
    settings: *calm

workflows:
  flow:
    pattern: pipeline
    agents:
      stages:
        - namer  # first
        - echo
"""
PLAIN = BLUEPRINT.replace("PROMPT", "Name the colour, such as red.  # too short?")
TEACH = SetInstruction("namer", "One of:\nred green blue black")


async def optimized(shop, store, file, strategy, each=12):
    spec = read_spec(file.read_text(encoding="utf-8-sig"))
    return await Optimizer(
        spec, "flow", shop.build, shop.data(each), exact_match(), strategies=[strategy], store=store
    ).run()


@pytest.mark.parametrize(
    "prompt",
    ["Say red.  # too short?", '"Say red."', "|  # a block\n      Say red.", ">-\n      Say\n      red."],
)
@pytest.mark.parametrize("teach", [TEACH, SetInstruction("namer", "red green blue black: #1")])
async def test_promotion_keeps_comments_and_touches_only_what_changed(shop, store, tmp_path, prompt, teach):
    file, text = tmp_path / "shop.yaml", BLUEPRINT.replace("PROMPT", prompt)
    file.write_text(text)
    changes = [
        teach,
        SetConfig("agents.namer.settings.seed", 1),
        InsertNode("flow", "again", "namer", "Repeat."),
    ]
    session = await optimized(shop, store, file, Given([changes]))
    assert file.read_text() == text
    promote(store, session.id, file, by="ops")
    after = file.read_text()
    assert re.findall("# .*", after) == re.findall("# .*", text)
    assert read_spec(after) == {**session.winner_spec, "metadata": {"name": "shop", "version": "1.11"}}
    for line in (
        "  main: {model: gpt-4o}",
        '  cheap: {model: "gpt-4o"}',
        "    prompt: 'Repeat it.'",
        "        - echo",
    ):
        assert line in after.splitlines()


async def test_the_next_session_starts_from_the_new_version(shop, store, tmp_path):
    file = tmp_path / "shop.yaml"
    file.write_bytes(PLAIN.replace("\n", "\r\n").encode("utf-8-sig"))
    first = await optimized(shop, store, file, Given([[SetInstruction("namer", "red green")]]), 24)
    assert "+" in promote(store, first.id, file, by="ops", dry_run=True).diff()
    assert lineage(store, "shop") == []
    promote(store, first.id, file, by="ops", note="more colours")
    with pytest.raises(PromotionError, match="edited or promoted since"):
        promote(store, first.id, file, by="ops")
    second = await optimized(shop, store, file, Given([[TEACH]]))
    assert second.confirmation.score.baseline == 0.5
    promote(store, second.id, file, by="release-bot")
    steps = lineage(store, "shop")
    assert [(each.from_version, each.to_version, each.by) for each in steps] == [
        ("1.10", "1.11", "ops"),
        ("1.11", "1.12", "release-bot"),
    ]
    assert steps[0].after == steps[1].before
    assert file.read_bytes().startswith(b"\xef\xbb\xbf# The colour desk.\r\n")


async def test_only_a_confirmed_winner_is_promoted_unless_forced(shop, store, tmp_path):
    file = tmp_path / "shop.json"
    file.write_text(json.dumps(shop.spec))
    nothing = await optimized(shop, store, file, Given([]))
    with pytest.raises(PromotionError, match="no winning blueprint"):
        promote(store, nothing.id, file, by="ops", force=True)
    unsure = await optimized(shop, store, file, FewShot(), 5)
    with pytest.raises(PromotionError, match="not shown to be better"):
        promote(store, unsure.id, file, by="ops")
    with pytest.raises(PromotionError, match="name of whoever"):
        promote(store, unsure.id, file, by=" ", force=True)
    assert promote(store, unsure.id, file, by="ops", force=True).forced
    assert json.loads(file.read_text())["metadata"]["version"] == "1.0.1"


async def test_lines_that_did_not_change_keep_their_layout(shop, store, tmp_path):
    text = PLAIN.replace("main: {model: gpt-4o}", "main:   { model: gpt-4o }")
    text = text.replace("'Repeat it.'", "Repeat\n      it.").replace("{temperature: 0}", "{ temperature: 0 }")
    (file := tmp_path / "shop.yaml").write_text(text)
    session = await optimized(shop, store, file, Given([[TEACH]]))
    changed = promote(store, session.id, file, by="ops").diff().splitlines()[2:]
    assert [line.split(":")[0] for line in changed if line[0] == "-"] == ["-  version", "-    prompt"]
