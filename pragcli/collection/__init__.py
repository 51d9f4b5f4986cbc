"""Captions a collection of photos, and keeps a table of them that its user also edits.

The table is the user's. Its hidden folder holds three records, each against one way to lose work:

- the history (table.py) says what pragcap wrote of which photo, so any other caption is the user's;
- the revisions (revisions.py) are made again when a spreadsheet saves an older copy of the table;
- the unsaved descriptions (unsaved.py) outlast a kill, a locked table and the end of a shard.
"""
