// The Node peer of a function: it takes an event, makes the AWS calls that the function made for
// it, and answers. `cold.py` writes an entry that imports the clients, and bundles the two.

import { request } from "node:http";

function send(method, url, body) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => resolve({ headers: response.headers, body: Buffer.concat(chunks) }));
    });
    sent.on("error", reject).end(body);
  });
}

function unlessMissing(error) {
  if (error.name !== "NoSuchKey") throw error;
}

// `calls` holds a client's name, a command's class and its input.
export async function serve(classes, calls) {
  // Like the function, it builds a client when it first needs it.
  const clients = {};
  const client = (name) => (clients[name] ??= new classes[name]({ forcePathStyle: true }));
  const runtime = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;
  for (;;) {
    const { headers, body } = await send("GET", `${runtime}/next`);
    const event = JSON.parse(body);
    const sent = calls.map(([name, Command, input]) => client(name).send(new Command(input)));
    await Promise.all(sent.map((call) => call.catch(unlessMissing)));
    if (event.ResponseURL) {
      await send("PUT", event.ResponseURL, JSON.stringify({ Status: "SUCCESS" }));
    }
    await send("POST", `${runtime}/${headers["lambda-runtime-aws-request-id"]}/response`, "{}");
  }
}
