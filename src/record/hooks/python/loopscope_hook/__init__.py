"""Asks loopscope before each HTTP request, and tells it the reply.

The program sends its own requests, so its addresses, proxies and certificates stay its own.
This runs in the user's Python, from 3.8 on, and needs only the standard library.
"""
