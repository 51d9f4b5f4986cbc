"""The `pick` command: the listener's side, on photos that belong to no run."""

from scipy.special import softmax

from pragcli.collection.image_files import ImageFiles
from pragcli.collection.options import PickOptions
from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Context
from pragcli.core.text import tidy
from pragcli.items.workspace import Workspace
from pragcli.metrics.accuracy import require_numbers
from pragcli.models.listening import find_listener
from pragcli.models.loading import Models
from pragcli.options.resolving import command


@command(PickOptions)
def pick(options: PickOptions) -> dict[str, float]:
    """Say which photo, or which box in one photo, a sentence means.

    Returns:
        Each candidate's probability, by its name.

    Example:
        >>> pragcli.pick("a brown cow lying down", ["a.jpg", "b.jpg"])
    """
    if not 0 < len(sentence := tidy(options.sentence)) <= limits.CAPTION_CHARACTERS:
        raise UserError(
            f"The sentence must have from 1 to {limits.CAPTION_CHARACTERS:,} characters."
        )
    source = ImageFiles(options.photos, options.boxes, options.device)
    if len(ids := list(source.fingerprints)) < 2:
        raise UserError("There is nothing to pick from: give two photos or two `boxes`, or more.")
    models = Models(Workspace(options.run), options.device, options.trust_remote_code, source)
    listener = source.kind.listener if options.listener is None else options.listener
    handle = find_listener(models, listener, "`listener`")
    source.adapt_to(handle, models.workspace)
    [scores] = handle.model([sentence], [list(map(Context, ids))])
    require_numbers([scores])
    return dict(zip(ids, softmax(scores).tolist(), strict=True))
