"""Ji and Kong (2024): a teacher and a student span recognizer, then Prompt-ProtoNet."""
