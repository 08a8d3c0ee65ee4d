"""Docker Model Runner. It lists the window that a model was packaged with, if any."""

from msgspec.structs import replace

from leadline.backends.compatible import Compatible, stated_window
from leadline.backends.facts import Listing
from leadline.conversation import Json


class DockerModelRunner(Compatible):
    kind = "Docker Model Runner"
    chooses_tools_by_name = False

    def window(self, listing: Listing, num_ctx: int | None) -> int | None:
        """`docker model configure` changes the window but not the list, so the user knows best."""
        return super().window(replace(listing, window=num_ctx or listing.window), num_ctx)

    def _listing(self, entry: Json) -> Listing:
        listing, package = super()._listing(entry), entry.get("dmr")
        short = listing.name.removeprefix("docker.io/")
        return replace(
            listing,
            aliases=(short, short.removeprefix("ai/"), f"docker.io/{short}"),
            window=stated_window(package) if isinstance(package, dict) else listing.window,
        )
