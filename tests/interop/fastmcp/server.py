"""A FastMCP server with a transformed tool, whose `required` list is in the order of a Python set."""

import os

from fastmcp import FastMCP
from fastmcp.tools import Tool
from fastmcp.tools.tool_transform import ArgTransform


def volume(width: int, height: int, depth: int) -> int:
    """Multiplies three lengths."""
    return width * height * depth


changes = {"depth": ArgTransform(default=1)} if "DEPTH_IS_OPTIONAL" in os.environ else {}
server = FastMCP("boxes")
server.add_tool(Tool.from_tool(Tool.from_function(volume), transform_args=changes))
server.run(show_banner=False)
