"""Jan's local API server. It passes chats on to llama-server or MLX, and tells no window."""

from leadline.backends.compatible import Compatible


class Jan(Compatible):
    kind = "Jan"
    chooses_tools_by_name = False
