import { $ } from "./dom.js";

// Kept in localStorage and not in a cookie, which every other server on localhost would be sent.
const given = location.hash.match(/^#password=(.+)/);
if (given) {
  localStorage.password = given[1];
  history.replaceState(null, "", location.pathname);
}

$("#login form").onsubmit = (event) => (localStorage.password = event.target.password.value.trim());

export async function send(path, { body, headers } = {}) {
  const credentials = String.fromCharCode(...new TextEncoder().encode(`outlast:${localStorage.password}`));
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { authorization: `Basic ${btoa(credentials)}`, "content-type": "application/json", ...headers },
  });
  if (response.status === 401) {
    $("#login").showModal();
    return new Promise(() => {}); // Submitting the form loads the page again.
  }
  if (!response.ok) throw new Error((await response.json().catch(() => null))?.data?.message ?? response.statusText);
  return response;
}

export const get = async (path) => (await send(path)).json();
export const post = async (path, body = {}) => (await send(path, { body })).json().catch(() => null);

// EventSource cannot send a password, so the stream is read by hand. It goes on from the last id after any break.
export async function follow(lastId, onEvent) {
  for (;;) {
    try {
      const response = await send("/event?html=true", { headers: { "last-event-id": lastId } });
      $("#offline").hidden = true;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unread = "";
      for (let piece; !(piece = await reader.read()).done; ) {
        const frames = (unread + piece.value).split("\n\n");
        unread = frames.pop();
        for (const frame of frames) {
          lastId = frame.match(/^id: (.*)/m)?.[1] ?? lastId;
          onEvent(JSON.parse(frame.match(/^data: (.*)/m)[1]), parseInt(lastId));
        }
      }
    } catch (error) {
      console.warn(error);
    }
    $("#offline").hidden = false;
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
