/** The server's Content-Security-Policy allows only style elements that carry this nonce. */
export const STYLE_NONCE = document.querySelector<HTMLElement>('meta[name="style-nonce"]')?.nonce ?? '';

// The library that locks scrolling behind a dialog reads the nonce from this global.
Object.assign(globalThis, { __webpack_nonce__: STYLE_NONCE });
