"""Taking a verdict to GitHub. Nothing that goes wrong there changes the gate's exit code."""

import os
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from zlgate.github import job
from zlgate.github.event import Event
from zlgate.model.errors import ZlgateError
from zlgate.model.progress import Say
from zlgate.model.verdict import Verdict
from zlgate.report import markdown, summary

if TYPE_CHECKING:
    from zlgate.github.comment import PullRequests

_REPOSITORY = re.compile(r"[\w-][\w.-]*/(?!\.+$)[\w.-]+")


class Publisher:
    def __init__(
        self,
        say: Say,
        comment: bool = False,
        pr: int | None = None,
        repo: str | None = None,
        token: str | None = None,
        api_url: str | None = None,
        link: str | None = None,
    ):
        self._say = say
        variable = os.environ.get
        self._comment = comment
        self._event = Event.of_this_job()
        self._in_actions = variable("GITHUB_ACTIONS") == "true" or bool(self._event.name)
        self._pr = pr
        self._repository = repo or variable("GITHUB_REPOSITORY") or ""
        self._token = (token or variable("GITHUB_TOKEN") or variable("GH_TOKEN") or "").strip()
        api_url = api_url or variable("GITHUB_API_URL") or "https://api.github.com"
        self._api_url = api_url.rstrip("/")
        self._link = link or self._event.run_url
        if not self._link and (run := variable("GITHUB_RUN_ID")):
            server = variable("GITHUB_SERVER_URL", "https://github.com")
            self._link = f"{server}/{self._repository}/actions/runs/{run}"
        if comment and not self._in_actions:  # a wrong call is refused before anything is measured
            if not pr:
                raise ZlgateError("outside GitHub Actions, name the pull request with --pr")
            self._pull_requests()

    def _pull_requests(self) -> "PullRequests":
        from zlgate.github.client import Client
        from zlgate.github.comment import PullRequests

        if not _REPOSITORY.fullmatch(self._repository):
            raise ZlgateError("name the repository with --repo OWNER/NAME")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ZlgateError("there is no usable token: set GITHUB_TOKEN")
        return PullRequests(Client(self._api_url, self._token, self._say), self._repository)

    def labels(self) -> list[str]:
        event = self._event
        if event.name != "merge_group" or not event.number:
            return event.labels
        try:
            return self._pull_requests().labels(event.number)
        except ZlgateError as error:
            self._say(f"warning: the labels of the queued pull request are unknown: {error}")
            return []

    def publish(self, verdict: Verdict) -> None:
        if self._in_actions:
            with suppress(OSError):
                sys.stderr.writelines(f"{line}\n" for line in job.annotations(verdict))
        try:
            job.write_summary(verdict, self._link)
            failed = sum(case.blocks for case in verdict.cases)
            job.write_outputs(outcome=verdict.outcome, failed=failed, title=summary.title(verdict))
        except OSError as error:
            self._say(f"warning: cannot write the job's summary or outputs: {error}")
        try:
            if self._comment and (address := self._post(verdict)):
                with suppress(OSError):
                    job.write_outputs(comment_url=address)
        except ZlgateError as error:
            self._say(f"warning: the comment was not posted: {error}")
        except (LookupError, TypeError, AttributeError):
            self._say(f"warning: the comment was not posted: {self._api_url} is not GitHub's API")

    def _post(self, verdict: Verdict) -> str | None:
        event = self._event
        number = self._pr or (None if event.name == "merge_group" else event.number)
        if not number and event.name == "workflow_run":
            number = self._pull_requests().of_run(event)
        if not number:
            self._say(
                "No open pull request has this job's commit as its head, so there is no comment."
            )
            return None
        judged = next((each.head for each in verdict.comparisons if each.base_ref), None)
        head = event.head_sha or judged
        text = markdown.of_verdict(verdict, link=self._link)
        done, address = self._pull_requests().comment(
            number, text, head if head and head.isalnum() else None, pushed=bool(event.head_sha)
        )
        self._say(f"{done} the comment {address}")
        return address
