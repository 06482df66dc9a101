// Requests to the server. The token is part of this script's own address.

const root = new URL("..", import.meta.url);

/** `status` is 0 where the server gave no answer. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const address = (path, query = {}) => `${root}${path}?${new URLSearchParams(query)}`;

/** The response, and its whole body. */
export async function request(url, options) {
  const [response, body] = await fetch(url, options)
    .then(async (answer) => [answer, await answer.arrayBuffer()])
    .catch(() => Promise.reject(new Failure(0, "The server does not answer.")));
  if (!response.ok) throw new Failure(response.status, new TextDecoder().decode(body));
  return [response, body];
}

export async function call(name, values = {}) {
  const [, body] = await request(`${root}api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(values),
  });
  return JSON.parse(new TextDecoder().decode(body));
}
