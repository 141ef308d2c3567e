"""The workbench: a page and an HTTP API over the library, with no statistics of their own."""
