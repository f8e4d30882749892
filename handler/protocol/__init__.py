"""The MCP wire format for both eras: bytes in, bytes out, no I/O."""
