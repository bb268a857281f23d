// The token travels in a header, which no other site can make a browser send.
const stored = "stoker-token";

export const token = {
  get: () => sessionStorage.getItem(stored),
  set: (value) => sessionStorage.setItem(stored, value),
  clear: () => sessionStorage.removeItem(stored),
};

async function call(path, options, patience) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(patience) });
    answer = await response.json();
  } catch (cause) {
    throw new Error(response ? `the worker's answer, with status ${response.status}, cannot be read` : "the worker does not answer", { cause });
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// The worker gives storage ten seconds.
export const get = (path, query = {}, patience = 15000) => call(`${path}?${new URLSearchParams(query)}`, {}, patience);

export async function post(path, body) {
  try {
    return await call(path, { method: "POST", body: JSON.stringify(body) }, 15000);
  } finally {
    dispatchEvent(new Event("acted"));
  }
}
