"""Where runs are kept, and which of them a change is judged against."""
