"""The content compiler: from a folder of Markdown or a built site to a bundle."""
