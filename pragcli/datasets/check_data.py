"""The `check-data` command."""

from pragcli.core.errors import UserError, one_of
from pragcli.datasets.options import CheckDataOptions
from pragcli.datasets.source_checks import READ_AS_IN_EXPERIMENTS
from pragcli.datasets.sources import DATA_SETS, fetch, missing_parts
from pragcli.options.resolving import command


@command(CheckDataOptions)
def check_data(options: CheckDataOptions) -> None:
    """Raise `UserError` with what to download or mend, unless a data set can be read."""
    name, data = one_of("The data set", options.name, DATA_SETS), options.data
    for part in missing_parts(name, data) if options.download else ():
        if part.md5:
            file = part.source.rpartition("/")[2]
            fetch(
                part,
                data,
                f"{options.mirror.rstrip('/')}/{file}" if options.mirror else part.source,
            )
    if missing := missing_parts(name, data):
        lines = [
            f"- {part.title}: {data / part.places[0]}. Get it from {part.source}."
            + f" `pragcap check-data {name} --data '{data}' --download` does that." * bool(part.md5)
            for part in missing
        ]
        raise UserError("\n".join([f"The data set {name} is not complete. It lacks:", *lines]))
    try:
        READ_AS_IN_EXPERIMENTS[name](data)
    except UserError as error:
        raise UserError(f"The data set {name} can't be used as it is. {error}") from None
