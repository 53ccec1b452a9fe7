"""`rl-lab play`: the session that the user steers, what the page draws, and the page in a browser."""

import contextlib
import re
import shutil
import socket
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from lab_kit import PATIENCE, ROOT, contents, tiny, wait_for
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import rl_lab
from rl_lab.app import cli
from rl_lab.app.verbs.play import address
from rl_lab.app.verbs.play.meshes import parts_of
from rl_lab.app.verbs.play.page import Page
from rl_lab.core.errors import UserError
from rl_lab.physics.description import Frame, Shape
from rl_lab.physics.rotations import to_matrices

FORMATS = ROOT / "tests/formats"
MARKUP = "<img src=x onerror=alert(1)>{1+1}"
CART = """<mujoco><worldbody>
  <geom type="plane" size="0 0 1"/>
  <geom type="box" size=".1 .1 .1" pos="3 0 .1"/>
  <body name="cart" pos="0 0 .1"><freejoint/><geom type="box" size=".3 .2 .1"/>
    <body name="a/mast" pos="0 0 .3">
      <joint name="tilt" axis="0 1 0" range="-40 40"/><geom type="capsule" size=".02 .1"/>
    </body>
  </body>
</worldbody><actuator><position joint="tilt" kp="20" kv="1" ctrlrange="-.5 .5"/></actuator></mujoco>"""


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    """An MJCF under a velocity command, whose policy has a memory."""
    folder = tmp_path_factory.mktemp("cart")
    (folder / "cart.xml").write_text(CART)
    settings = [f"env.mjcf={folder}/cart.xml", "env/task=velocity", "env/sensors=[motor_angle,command]"]
    settings += ["env.task.forward=[-0.5,1.5]", "env.task.every=0.1", "model/preprocessor=gru", "steps=32"]
    run = rl_lab.train(tiny(*settings, f"hydra.run.dir={folder}/run", env="mjcf", algorithm="ppo"))
    return run.rename(folder / MARKUP)


@pytest.fixture
def play(monkeypatch):
    """Runs the verb, with `use(page)` in place of its endless loop."""

    def run(use, *arguments):
        used = []
        monkeypatch.setattr(Page, "run", lambda page: used.append(use(page)))
        assert cli.run(["play", *map(str, arguments), "--port", "0"]) == 0
        assert used

    return run


def steps(session, count):
    for _ in range(count):
        session.step()


@pytest.mark.parametrize(
    "wrappers", [[], ["+env.wrappers.count._target_=gymnasium.wrappers.RecordEpisodeStatistics"]]
)
def test_the_policy_sees_the_users_command_within_its_trained_range_in_every_episode(wrappers, cart, play):
    def use(page):
        session = page.session
        names = [channel.name for channel in session.env.codec.observations.channels]
        [column] = [index for index, name in enumerate(names) if name.endswith("forward")]
        assert session.env.observation[0, column] == 0
        for asked, given in ((0.25, 0.25), (9.0, 1.5), (-9.0, -0.5)):
            session.set_command("forward", asked)
            steps(session, 10)
            assert session.env.observation[0, column] == session.history[-1][4] == given
        assert session.env.lengths[0] == 30  # It trained with a limit of 17.
        session.reset()
        assert session.env.observation[0, column] == -0.5

    play(use, cart, *wrappers)


def test_a_time_limit_that_is_asked_for_holds(cart, play):
    def use(page):
        steps(page.session, 7)
        assert page.session.env.lengths[0] == 2 and page.session.last_episode.startswith("time limit")

    play(use, cart, "env.max_episode_steps=5")


def test_a_reset_clears_the_policys_memory(cart, play):
    def use(page):
        session, actions = page.session, []
        for _ in range(2):
            session.reset()
            steps(session, 1)
            actions.append(session.simulated.robot_state().action.copy())
            steps(session, 5)
        assert actions[0].any() and np.array_equal(*actions)

    play(use, cart, "~env.randomisers")


def test_a_push_shows_as_real_speed(cart, play):
    def use(page):
        page.session.push(2.0)
        steps(page.session, 1)
        _, forward, sideways, *_ = page.session.history[-1]
        assert np.hypot(forward, sideways) == pytest.approx(2.0, abs=0.05)

    play(use, cart, "env.physics.gravity=0", "~env.randomisers")


def assert_drawn_where_the_engine_has_it(page):
    steps(page.session, 5)
    page.view.draw()
    page.panel.draw(pace=1.0)
    engine, frames = page.session.simulated.engine, page.view.robot.frames
    links = engine.links(list(frames))
    assert len(frames) > 1
    np.testing.assert_allclose([frame.position for frame in frames.values()], links.position[0], atol=1e-4)
    rotations = to_matrices(np.array([frame.wxyz for frame in frames.values()]))
    np.testing.assert_allclose(rotations, links.rotation[0], atol=1e-4)


def test_an_arm_plays_with_its_goal_and_objects_and_no_sliders(robot, play):
    def use(page):
        assert_drawn_where_the_engine_has_it(page)
        assert not page.session.ranges
        np.testing.assert_allclose(page.view.goal.position, page.session.simulated.task.goal.goals[0])
        np.testing.assert_allclose(page.view.objects[0].frames[0].position, (2, 1, 0.1), atol=5e-3)
        steps(page.session, 12)
        assert "success" in page.session.last_episode

    play(use, robot, "+env.objects.ball.ball=0.1", "+env.objects.ball.position=[2,1]", "env/engine=bullet")


def test_terrain_is_drawn_where_the_robot_feels_it(cart, play):
    def use(page):
        assert_drawn_where_the_engine_has_it(page)
        terrain, ground = page.view.terrain, page.session.simulated.engine.ground[0]
        for offset in terrain.batched_positions:
            points = terrain.vertices[::97] + offset + terrain.position
            np.testing.assert_allclose(points[:, 2], ground.heights(points), atol=1e-4)

    play(use, cart, "env/terrain=rough")


@pytest.mark.parametrize("path", ["1-project/runs/arm", "2-project/runs/student"])
def test_a_run_of_an_earlier_format_plays_and_is_left_as_it_was(path, play, here, monkeypatch):
    project, _, run = path.partition("/")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.chdir(shutil.copytree(FORMATS / project, here / project))
    before = contents(run)
    play(assert_drawn_where_the_engine_has_it, run, "--trust")
    assert contents(run) == before


def edited(run, old, new):
    copy = Path(shutil.copytree(run, "edited"))
    config = (copy / "config.yaml").read_text()
    assert old in config
    (copy / "config.yaml").write_text(config.replace(old, new, 1))
    return copy


def test_someone_elses_code_needs_trust_each_time(cart, play, here):
    run = edited(cart, "rl_lab.robots.tasks.FollowVelocity", "theirs.Task")
    with pytest.raises(UserError, match=r"--trust.*each time"):
        play(None, run)


def test_a_device_is_refused_even_when_it_is_called_simulated(cart, play, here):
    run = edited(cart, "  real: false", "  real: true")
    for arguments in ([run], [run, "env.real=false"], [cart, "env.real=true"]):
        with pytest.raises(UserError, match="opens no device"):
            play(None, *arguments)


def test_mistakes_are_named(cart, pendulum, play):
    for arguments, message in [
        ([pendulum], r"pendulum, is no robot.*--video"),
        ([cart, "eval.episodes=3"], "eval.episodes=3: play takes only"),
        ([cart, "seed=1,2"], "give each key one value"),
        ([cart, "env/sensors=[command]"], "layout"),
    ]:
        with pytest.raises(UserError, match=message):
            play(None, *arguments)


def test_a_busy_port_is_refused_if_it_was_asked_for_and_else_passed_over(cart, monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"--port {port}: that port is in use"):
            cli.run(["play", str(cart), "--port", str(port)])
        monkeypatch.setattr(address, "DEFAULT_PORT", port)
        assert address.free_port(None) == 0 and f"Port {port} is in use" in caplog.text
    assert address.free_port(None) == port
    with pytest.raises(UserError, match="--port 70000"):
        address.free_port(70000)


def test_the_tunnel_goes_through_a_clusters_login_node(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node7")
    monkeypatch.setenv("USER", "ada")
    monkeypatch.delenv("SLURM_SUBMIT_HOST", raising=False)
    assert "ssh -N -L 9000:127.0.0.1:9000 ada@node7\n" in address.directions(9000)
    monkeypatch.setenv("SLURM_SUBMIT_HOST", "login")
    assert "ssh -N -L 9000:127.0.0.1:9000 -J ada@login ada@node7\n" in address.directions(9000)


@pytest.mark.parametrize(
    ("kind", "size", "halves"),
    [
        ("box", (1, 2, 3), (0.5, 1, 1.5)),
        ("sphere", (2,), (2, 2, 2)),
        ("cylinder", (1, 4), (1, 1, 2)),
        ("capsule", (1, 4), (1, 1, 3)),
    ],
)
def test_a_primitive_has_its_size_and_place(kind, size, halves):
    [part] = parts_of(Shape(kind, size, Frame((5, 0, 0))))
    np.testing.assert_allclose(part.mesh.bounds - (5, 0, 0), [np.negative(halves), halves], atol=0.02)


def test_an_obj_is_scaled_and_keeps_its_material(tmp_path):
    file = tmp_path / "part.obj"
    lines = "v 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 0 1\nmtllib part.mtl\nusemtl red\nf 1/1 2/2 3/3\n"
    file.write_text(lines, encoding="utf-8-sig")
    blue = (0.0, 0.0, 1.0, 1.0)
    [part] = parts_of(Shape("mesh", (2, 3, -4), file=file, rgba=blue))  # Its .mtl is missing.
    assert part.mesh.bounds.tolist() == [[0, 0, -4], [2, 3, 0]] and part.rgba == blue
    (tmp_path / "part.mtl").write_text("newmtl red\nKd 1 0 0\n")
    assert parts_of(Shape("mesh", (1, 1, 1), file=file))[0].rgba == (1, 0, 0, 1)
    (tmp_path / "part.mtl").write_text("newmtl red\nmap_Kd green.png\n")
    Image.new("RGB", (8, 8), "lime").save(tmp_path / "green.png")
    [part] = parts_of(Shape("mesh", (1, 1, 1), file=file, rgba=blue))
    assert part.rgba is None and part.mesh.visual.material.baseColorTexture.getpixel((0, 0)) == (0, 255, 0)


def top_speed(session):
    return max(np.hypot(forward, sideways) for _, forward, sideways, *_ in list(session.history))


@contextlib.contextmanager
def browser_on(url, requests):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 800, "height": 600})
        tab.set_default_timeout(1000 * PATIENCE)
        tab.context.on("request", lambda request: requests.append(request.url))
        # Without a GPU, drawing every frame would take all the machine has.
        tab.add_init_script(
            """const soon = requestAnimationFrame;
            requestAnimationFrame = (draw) => setTimeout(() => soon(draw), 500);
            cancelAnimationFrame = clearTimeout;"""
        )
        tab.goto(url)
        yield tab
        browser.close()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_keys_sliders_and_buttons_drive_the_robot(cart, play, capsys):
    def use(page):
        [url] = re.findall(r"http://\S+", capsys.readouterr().out)
        sockets = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
        assert [each.ip for each in sockets if each.port == page.port] == ["127.0.0.1"]
        session, requests = page.session, []
        with browser_on(url, requests) as tab:
            tab.get_by_text(MARKUP, exact=True).wait_for()
            tab.get_by_text("commanded").first.wait_for()
            wait_for(page.is_watched)
            loop = threading.Thread(target=page.play_while_watched, daemon=True)
            loop.start()

            for key in "iiik":
                tab.keyboard.press(key)
            forward = tab.locator("input.mantine-NumberInput-input").first
            expect(forward).to_have_value(re.compile(r"^0\.40*$"), timeout=1000 * PATIENCE)
            wait_for(lambda: session.history[-1][4] == 0.4)
            tab.wait_for_function(  # The first plot's last series is the commanded forward speed.
                "Object.values(__viserTestpoints.uplots)[0].chart.data[2].at(-1) == 0.4", polling=200
            )
            tab.get_by_role("slider").first.press("End")
            wait_for(lambda: session.history[-1][4] == 1.5)
            tab.get_by_role("button", name="Stop (X)").dispatch_event("click")
            wait_for(lambda: session.history[-1][4] == 0)

            assert top_speed(session) < 0.2
            tab.get_by_role("button", name="Push (P)").dispatch_event("click")
            wait_for(lambda: top_speed(session) > 0.3)
            began = session.seconds - session.episode_seconds
            tab.get_by_role("button", name="Reset (R)").dispatch_event("click")
            wait_for(lambda: session.seconds - session.episode_seconds > began + 0.1)
            assert tab.locator(".uplot").count() == 3 and not tab.locator("img[src=x]").count()
        loop.join(PATIENCE)
        assert not loop.is_alive()  # Nobody is watching.
        assert [each for each in requests if not each.startswith((url, "blob:", "data:"))] == []

    before = contents(cart)
    play(use, cart, "env.physics.friction=0.2", "~env.randomisers")
    assert contents(cart) == before
