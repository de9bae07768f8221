"""The course's exercises, made from the project's own sources, and their grader."""
