"""The API. A route reads its request, calls the library and hands back the answer."""
