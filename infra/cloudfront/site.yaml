# Included by template.yaml: CloudFormation takes a function's code only as a string.
FunctionConfig:
  Comment: Serves the single-page app at each of its routes
  Runtime: cloudfront-js-2.0
FunctionCode: |
  // A custom error page would do this too, but would also turn the API's 404s into HTML.
  function handler(event) {
    const request = event.request;
    if (!/\.[A-Za-z0-9]+$/.test(request.uri)) {
      request.uri = "/index.html";
    }
    return request;
  }
