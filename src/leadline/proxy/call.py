from leadline.proxy.incoming import Incoming as Call
from leadline.proxy.incoming import as_error, error_response, json_response

__all__ = ["Call", "as_error", "error_response", "json_response"]
