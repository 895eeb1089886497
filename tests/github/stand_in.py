"""A GitHub that holds one pull request, and checks both sides of each call against the OpenAPI
description."""

import json

from jsonschema import Draft4Validator
from werkzeug import Request, Response
from werkzeug.routing import Map, Rule

TOKEN = "ghs_s3cr3t"
BOT = "github-actions[bot]"


class StandIn:
    def __init__(self, openapi):
        self.openapi, self.url = openapi, ""
        self.comments, self.calls, self.violations = [], [], []
        self.login, self.labels = None, []
        self.head = {"sha": "a" * 40, "ref": "feature", "repo": "fork/r"}
        self.faults = []
        """(method, status, message, headers, whether it takes effect all the same), in turn."""
        paths = {
            "/user": self.user,
            "/repos/{owner}/{repo}/pulls": self.pulls,
            "/repos/{owner}/{repo}/pulls/{pull_number}": self.pull,
            "/repos/{owner}/{repo}/issues/{issue_number}/comments": self.thread,
            "/repos/{owner}/{repo}/issues/comments/{comment_id}": self.edit,
        }
        rules = [
            Rule(p.replace("{", "<").replace("}", ">"), endpoint=(p, f)) for p, f in paths.items()
        ]
        self.routes = Map(rules)

    def fail(self, method, status, message="", *, takes_effect=False, **headers):
        headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        self.faults.append((method, status, message, headers, takes_effect))

    def add(self, body, author):
        comment = self._example("issue-comment")
        comment |= {"id": len(self.comments) + 1, "body": body}
        comment["user"] |= {"login": author, "type": "Bot" if author == BOT else "User"}
        self.comments.append(comment)
        return comment

    @Request.application
    def __call__(self, request):
        (path, handler), arguments = self.routes.bind("").match(request.path)
        operation = self.openapi["paths"][path][request.method.lower()]
        self.calls.append(request.method)
        known = {self._resolved(each)["name"] for each in operation.get("parameters", [])}
        self.violations += request.args.keys() - known
        if request.data:
            self._check(request.json, operation["requestBody"])
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._reply(
                401, {"message": f"Bad credentials {request.headers['Authorization']}"}
            )
        if request.data and len(request.json["body"]) > 65_536:
            return self._reply(422, {"message": "Validation Failed"})
        if self.faults and self.faults[0][0] == request.method:
            _, status, message, headers, takes_effect = self.faults.pop(0)
            if takes_effect:
                handler(request, **arguments)
            return self._reply(status, {"message": message}, headers)
        status, body, *headers = handler(request, **arguments)
        self._check(body, operation["responses"][str(status)])
        return self._reply(status, body, *headers)

    def user(self, request):
        if self.login is None:
            return 403, {"message": "Resource not accessible by integration"}
        return 200, self._example(
            "private-user-response-with-public-and-private-profile-information"
        ) | {"login": self.login}

    def _request(self, template):
        template["requested_teams"] = []  # the example's do not meet the schema
        head = template["head"]
        head |= {"sha": self.head["sha"], "ref": self.head["ref"]}
        head["repo"]["full_name"] = self.head["repo"]
        label = template["labels"][0] | {"archived_at": None, "archived_by": template["user"]}
        return template | {"number": 7, "labels": [label | {"name": n} for n in self.labels]}

    def pull(self, request, **_):
        return 200, self._request(self._example("pull-request"))

    def pulls(self, request, **_):
        return 200, [self._request(self._example("pull-request-simple-items")[0])]

    def thread(self, request, issue_number, **_):
        self.violations += [issue_number] * (issue_number != "7")
        if request.method == "POST":
            return 201, self.add(request.json["body"], self.login or BOT)
        size, page = (
            min(100, request.args.get("per_page", 30, int)),
            request.args.get("page", 1, int),
        )
        link = {"Link": f'<{self.url}{request.path}?per_page={size}&page={page + 1}>; rel="next"'}
        return (
            200,
            self.comments[(page - 1) * size :][:size],
            link if page * size < len(self.comments) else {},
        )

    def edit(self, request, comment_id, **_):
        self.comments[int(comment_id) - 1]["body"] = request.json["body"]
        return 200, self.comments[int(comment_id) - 1]

    def _example(self, name):
        return json.loads(json.dumps(self.openapi["components"]["examples"][name]["value"]))

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.openapi["components"][kind][name]

    def _check(self, body, described):
        schema = self._resolved(described)["content"]["application/json"]["schema"]
        errors = Draft4Validator(schema | {"components": self.openapi["components"]}).iter_errors(
            body
        )
        # `nullable` is OpenAPI's addition to JSON Schema.
        self.violations += [
            e.message[:200] for e in errors if not (e.instance is None and e.schema.get("nullable"))
        ]

    def _reply(self, status, body, headers=None):
        return Response(json.dumps(body), status, headers, content_type="application/json")
