"""The folders and branches that jobs work in, and the ways back. These functions block, and are safe to repeat.

Only `removing.remove` removes one, after `surveying.survey` has found what exists nowhere else.
"""
