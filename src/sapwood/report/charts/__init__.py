"""Pictures: what each shows, its axes and marks, and how Matplotlib paints it."""
