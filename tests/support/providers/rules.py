"""Checks that more than one format makes."""

import io
import re

from PIL import Image

from tests.support.providers.readers import images_of, tool_names

WEB_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MEGABYTE = 1024 * 1024


class Refused(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def need(condition, message, status=400):
    if not condition:
        raise Refused(message, status)


def only(fields, allowed, where, status=400):
    """`allowed` is names with spaces between them. One that ends in ! is required."""
    names = allowed.split()
    for name in fields:
        need(name in names or f"{name}!" in names, f"{where}{name}: Extra inputs are not permitted", status)
    for name in (name[:-1] for name in names if name.endswith("!")):
        need(fields.get(name) is not None, f"{where}{name}: Field required", status)


def check_key(request, *headers):
    """Any of these headers will do, or a bearer token."""
    is_bearer = re.fullmatch(r"Bearer \S+", request.headers.get("authorization", ""))
    need(is_bearer or any(request.headers.get(name) for name in headers), "No API key was provided.", 401)


def check_streamed(is_streamed):
    need(is_streamed, "This stand-in only streams, and no stream of events was asked for.")


def check_tool_names(request, pattern):
    names = tool_names(request)
    for name in names:
        need(re.fullmatch(pattern, name), f"tools: The name {name!r} should match pattern '^{pattern}$'")
    need(len(set(names)) == len(names), "tools: Tool names must be unique.")


def check_images(request, mimes=WEB_IMAGES, *, largest):
    """Returns each image's longer side. `largest` limits its base64."""
    sides = []
    for picture in images_of(request):
        need(picture.mime in mimes, f"Unsupported image type: {picture.mime}")
        need(len(picture.encoded) <= largest, f"image exceeds {largest // MEGABYTE} MB maximum")
        try:
            with Image.open(io.BytesIO(picture.data)) as image:
                image.load()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise Refused("Could not process image") from error
        need(Image.MIME[image.format] == picture.mime, f"Image does not match the provided media type {picture.mime}")
        sides.append(max(image.size))
    return sides


def version_in(model, family):
    """(5, 6) for gpt-5.6-sol, and (0, 0) for a model of another family."""
    found = re.search(rf"{family}-(\d)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def is_openai_reasoner(model):
    return bool(re.match(r"o\d", model)) or (version_in(model, "gpt") >= (5, 0) and "-chat" not in model)


def check_openai_sampling(body, model, effort):
    """Which model takes what is from LiteLLM's table of models and its OpenAI transformations."""
    version = version_in(model, "gpt")
    if not is_openai_reasoner(model):
        need(not effort or not (0, 0) < version < (5, 0), "Unsupported parameter: reasoning effort, with this model.")
        return
    efforts = {"low": True, "medium": True, "high": True, "minimal": version == (5, 0), "none": version >= (5, 1)}
    efforts |= {"xhigh": version >= (5, 2) or "codex-max" in model, "max": version >= (5, 6)}
    need(not effort or efforts.get(effort), f"Unsupported value: the effort {effort!r} is not supported by {model}.")
    is_off = effort == "none" or (not effort and re.fullmatch(r"gpt-5\.[124](-mini|-nano)?", model))
    for name in ("temperature", "top_p"):
        need(is_off or body.get(name) in (None, 1), f"Unsupported parameter: '{name}', with this model.")
