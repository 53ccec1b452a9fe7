"""Hydra's and OmegaConf's errors, reworded to name the key and the way out."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from rl_lab.core.errors import UserError, import_extra, suggest
from rl_lab.runtime.upgrade import REMOVED_ALGORITHMS

PLUGINS = {
    "hydra/launcher/joblib": "hydra_joblib_launcher",
    "hydra/launcher/submitit_local": "hydra_submitit_launcher",
    "hydra/launcher/submitit_slurm": "hydra_submitit_launcher",
}
GROUP_USERS = {
    "env/action": "env=a1",
    "env/engine": "env=a1",
    "env/randomisers": "env=a1",
    "env/sensors": "env=a1",
    "env/sensors@env.privileged": "env=a1",
    "env/task": "env=a1",
    "env/terrain": "env=a1",
    "algorithm/exploration": "algorithm=sac",
    "algorithm/learner": "algorithm=dyna",
    "model/dynamics": "algorithm=dyna",
}
"""An option that has each of these groups. Hydra's advice, a `+`, would only lead to another refusal."""


class UnknownKeyError(UserError):
    """An override sets a key that no YAML file lists, though a schema may have it."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


@contextlib.contextmanager
def explained(loader: ConfigLoader) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise UserError(_no_such_option(error, loader)) from None
    except OverrideParseException as error:
        raise UserError(_unparsed(error)) from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise _refused(error, loader) from None
    except RecursionError:
        raise UserError(
            "The config is nested too deeply, or a file lists itself in its defaults. "
            "A file that builds on a packaged one needs a name of its own."
        ) from None


def _no_such_option(error: MissingConfigException, loader: ConfigLoader) -> str:
    path = str(error.missing_cfg_file)
    if path in PLUGINS:
        import_extra(f"hydra_plugins.{PLUGINS[path]}", "sweeps")
    group, _, option = path.rpartition("/")
    for source in loader.get_sources():
        if (file := Path(source.path, f"{path}.yml")).is_file():
            return f"{file}: config files must end in .yaml. Rename it."
    if option in REMOVED_ALGORITHMS and group in ("algorithm", "algorithm/learner", "search"):
        return (
            f"{group}={option}: this algorithm was removed. Use {group}=auto_sac, and for cheaper steps add "
            "algorithm.updates_per_step=0.5.\nA stored run of it still goes on with `rl-lab resume RUN`."
        )
    options = loader.get_group_options(group)
    where = f"{group}={option}: no such option." if group else f"{option}: no such config file."
    return f"{where} {suggest(option, options)} For files of your own, give --config-dir."


def _unparsed(error: OverrideParseException) -> str:
    key, _, value = error.override.partition("=")
    problem = f"{error.override[:200]}: Hydra cannot read this ({error.message.splitlines()[0][:200]})."
    if value.lstrip().startswith(("{", "[")):
        advice, mended = (
            "A mapping's keys take no quotes",
            re.sub(r"""(["'])([^"']*)\1\s*:\s*""", r"\2:", value),
        )
    else:
        advice, mended = (
            "Text with accents or signs needs inner quotes",
            "'" + value.replace("'", r"\'") + "'",
        )
    try:
        OverridesParser.create().parse_override(f"{key}={mended}")
    except (HydraException, RecursionError):
        return f"{problem} A list is written [a,b], a mapping {{a:1,b:2}}, and text with signs 'a (b)'."
    return f"{problem} {advice}: {_for_shell(f'{key}={mended}')}"


def _for_shell(word: str) -> str:
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)


def _refused(error: Exception, loader: ConfigLoader) -> UserError:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.parent_node is not None:
        key = str(cause.full_key)
        group = key.rpartition(".")[0].replace(".", "/")
        typed = re.match(r"Could not override '(.*?)'", str(error))
        if typed and "/" in typed[1]:
            group, _, name = typed[1].rpartition("/")
            return UserError(f"{typed[1]}: no such group. {suggest(name, loader.list_groups(group))}")
        # Below the top, a group that is not in the config is of no use to the chosen option.
        names = {*map(str, cause.parent_node), *(() if group else loader.list_groups(""))} - {"hydra"}
        return UnknownKeyError(f"{key}: unknown key. {suggest(cause.key, names)}", typed[1] if typed else key)
    absent = re.match(r"(?:In '(.*?)': )?Could not override '(.*?)'. No match in the defaults", str(error))
    if absent and (message := _absent_group(absent[2], absent[1], loader)):
        return UserError(message)
    if twice := re.match(
        r"Multiple values for (\S+)\. To override a value use 'override \S+ (.*)'", str(error)
    ):
        group, option = twice.groups()
        return UserError(
            f"{group} is chosen twice. On the command line, write {group}={option} with no +. "
            f"In a file's defaults list, write `override /{group}: {option}`."
        )
    lines = [] if cause is error else str(error).splitlines()
    if isinstance(cause, OmegaConfBaseException):
        lines.append(f"{cause.full_key or 'The config'}: {str(cause).splitlines()[0]}")
    return UserError("\n".join(lines or str(error).strip().splitlines()[:6]))


def _absent_group(group: str, file: str | None, loader: ConfigLoader) -> str | None:
    """None where Hydra's advice, a `+`, is right: for a logger, or a group of the user's own."""
    stored = next((source for source in loader.get_sources() if source.is_config("config.yaml")), None)
    shapes_the_run = group.partition("/")[0] in ("env", "algorithm", "model")
    if shapes_the_run and stored and "defaults" not in stored.load_config("config.yaml").config:
        return (
            f"{group}: {stored.path}/config.yaml holds values and no groups, as a run's config does. Set "
            f"keys under {group.replace('/', '.')}, or choose the group in a command without --config-path."
        )
    if user := GROUP_USERS.get(group):
        setter = f"{file} sets it, but " if file else ""
        return f"{group}: {setter}the chosen env and algorithm have no use for it. Choose, say, {user}."
    if group.partition("@")[0] in GROUP_USERS:
        return f"{group}: no such group. {suggest(group, GROUP_USERS)}"
    return None
