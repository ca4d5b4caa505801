# Included by template.yaml: CloudFormation takes a function's code only as a string.
FunctionConfig:
  Comment: Tells the API who is calling, and under which name
  Runtime: cloudfront-js-2.0
FunctionCode: |
  // These replace whatever the viewer sent under the same names.
  function handler(event) {
    const request = event.request;
    request.headers["x-consort-address"] = { value: event.viewer.ip };
    request.headers["x-consort-host"] = { value: request.headers.host.value };
    return request;
  }
