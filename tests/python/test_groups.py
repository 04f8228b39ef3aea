"""Two workers as a group, and in taskctl status."""

import asyncio
import json
import subprocess

import chipd
import pytest
from helpers import ADD, BUILD, CRASH, ENDLESS, MOODY, floats


@pytest.fixture
def group(daemons):
    with chipd.Group([each.path for each in daemons]) as made:
        yield made
    assert all(worker.is_closed for worker in made)


def moods(*hows):
    return [{"x": chipd.inout(floats(0)), "how": how} for how in hows]


def test_each_member_gets_its_own_arguments(group, daemons):
    assert [w.status().supervisor_pid for w in group] == [each.process.pid for each in daemons]
    add = group.kernel(ADD).configure(profile=1)
    weights = [worker.upload(floats(10 * at)) for at, worker in enumerate(group)]
    each = [[weights[0], [1], chipd.out()], chipd.Args(weights[1], b=[2], c=chipd.out())]
    assert add(each) == [1, 12]

    async def main():
        return await future

    future = add.submit(each)
    assert asyncio.run(main()) == [1, 12]
    assert [len(report.profile.critical_path) for report in future.reports] == [1, 1]
    moody, xs = group.kernel(MOODY), [floats(0), floats(100)]
    for _ in range(50):
        moody.submit([chipd.inout(x), 0] for x in xs)
    group.drain()
    assert xs == [50, 150]


def test_nothing_runs_if_one_set_is_wrong(group):
    moody, before = group.kernel(MOODY), group[0].status().runs_done
    for wrong in 0.5, "text":
        with pytest.raises(chipd.ArgumentError, match=r"member 1 \(.*'how'") as raised:
            moody(moods(0, wrong))
        assert raised.value.member == 1
    with pytest.raises(chipd.ArgumentError, match="2 sets"):
        moody(moods(0))
    group.drain()
    assert group[0].status().runs_done == before
    with pytest.raises(chipd.BuildError, match="member"):
        group.kernel("nonsense")


def test_a_failure_cancels_the_rest_and_names_its_member(group, daemons):
    moody = group.kernel(MOODY)
    future = moody.submit(moods(ENDLESS, CRASH))
    with pytest.raises(chipd.RunError, match=str(daemons[1].path)) as raised:
        group.drain(60)
    assert raised.value.member == future.exception().member == 1
    assert group[0].status().requests_in_flight == 0
    assert moody.submit(moods(ENDLESS, ENDLESS)).cancel()
    assert moody(moods(0, 0)) == [1, 1]


def test_closing_a_member_closes_the_group_and_not_the_others(daemons):
    first, second = (chipd.connect(each.path) for each in daemons)
    moody = chipd.Group([first, second]).kernel(MOODY)
    future = moody.submit(moods(0, ENDLESS))
    first.close(cancel=True)
    assert future.cancelled()
    with pytest.raises(chipd.UnreachableError, match="closed"):
        moody(moods(0, 0))
    with second:
        assert moody.functions[1](**moods(0)[0]) == 1
        with pytest.raises(chipd.UnreachableError, match=r"member 1 \(absent.sock\)"):
            chipd.Group([second, "absent.sock"])
        with pytest.raises(chipd.ArgumentError, match="one connection"):
            chipd.Group([second, second])


def test_taskctl_shows_several_workers_also_if_one_is_absent(daemons):
    def status(*words):
        return subprocess.run(
            [BUILD / "bin/taskctl", "status", *words], capture_output=True, text=True
        )

    first, second = (str(each.path) for each in daemons)
    rows = status("--worker", first, "--worker", second).stdout.splitlines()
    assert [row.split()[:2] for row in rows[1:]] == [[first, "ready"], [second, "ready"]]
    done = status(first, "absent.sock", second, "--json")
    shown = json.loads(done.stdout)
    assert (done.returncode, shown["error"]["code"]) == (6, "unreachable")
    assert [each["ok"] for each in shown["workers"]] == [True, False, True]
    assert shown["workers"][2]["stats"]["supervisor_pid"] == daemons[1].process.pid
    assert "one worker" in status(first, second, "--watch").stderr
