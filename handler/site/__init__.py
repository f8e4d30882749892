"""A site's articles as tools, resources and Markdown mirrors, served from a bundle that `mcplet build` wrote."""

from mcplet.site.service import add_site

__all__ = ["add_site"]
