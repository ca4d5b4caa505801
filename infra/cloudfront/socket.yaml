# Included by template.yaml: CloudFormation takes a function's code only as a string.
FunctionConfig:
  Comment: Moves a socket's conversation from its path to its query
  Runtime: cloudfront-js-2.0
FunctionCode: |
  // A WebSocket API refuses any path but its stage.
  function handler(event) {
    const request = event.request;
    const match = /^\/agents\/orchestrator-agent\/([\w-]+)$/.exec(request.uri);
    if (!match) {
      return { statusCode: 404, statusDescription: "Not Found" };
    }
    request.uri = "/live";
    request.headers["x-consort-address"] = { value: event.viewer.ip };
    request.querystring.conversation = { value: match[1] };
    return request;
  }
