"""GitHub, and servers with its API: the event, the comment and the job."""
