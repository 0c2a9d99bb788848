// If one of the console's files does not arrive, as during a restart, the page would stay blank. Only a reload fetches a module again.

import('./app.js').catch((error) => {
  console.error(error);
  document.getElementById('outage').textContent = 'The console could not be loaded. Trying again…';
  setTimeout(() => location.reload(), 2000);
});
