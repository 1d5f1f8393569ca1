// Calls the admin API. The token lasts as long as the tab, and is sent as a header, never as a cookie.

/** Gives "refused" when the token is not taken, and "changed" after a request that may have changed something. */
export const events = new EventTarget();

export const appPath = (name) => `api/apps/${encodeURIComponent(name)}`;

export const get = (path) => call("GET", path, { timeout: 60_000 });

/** Gives the JSON answer, or a Blob if `isFile`. `progress` hears how much of the body, or of that file, has been moved. */
export function call(method, path, { body, isFile, progress, timeout = 0 } = {}) {
  return new Promise((resolve, reject) => {
    // Unlike fetch, this tells the progress of an upload.
    const request = Object.assign(new XMLHttpRequest(), { responseType: "blob", timeout });
    (body ? request.upload : request).onprogress = (event) => progress?.(event.loaded / event.total);
    request.onerror = request.ontimeout = () => reject(new Error("the server does not answer"));
    request.onload = async () => {
      if (request.status === 401) events.dispatchEvent(new Event("refused"));
      else if (method !== "GET") events.dispatchEvent(new Event("changed"));
      if (request.status === 200 && isFile) return resolve(request.response);
      const answer = await new Response(request.response).json().catch(() => null);
      if (request.status === 200 && answer) resolve(answer);
      else reject(new Error(answer?.error ?? `the answer has status ${request.status}, and is not from Serval`));
    };
    request.open(method, path);
    request.setRequestHeader("Authorization", `Bearer ${sessionStorage.token}`);
    request.send(body);
  });
}

/** Saves the answer as a file, with the time in its name. */
export async function download(method, path, name, progress) {
  const href = URL.createObjectURL(await call(method, path, { isFile: true, progress }));
  const time = new Date().toISOString().slice(0, 19).replaceAll(":", "");
  Object.assign(document.createElement("a"), { href, download: name.replace(".", `-${time}.`) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
