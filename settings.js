// Node-RED's settings for `edgetide start` and `edgetide demo`. To change one, leave this file as it is and set the
// same key in a settings.js in your data directory.
export default {
  uiHost: '127.0.0.1',
  uiPort: 1880,
  nodesDir: [import.meta.dirname],
  flowFilePretty: true,
  telemetry: { enabled: false, updateNotification: false },
  editorTheme: {
    page: { title: 'Edgetide' },
    header: { title: 'Edgetide' },
    tours: false,
    // With a catalogue, the editor would fetch it at every load to look for updates.
    palette: { catalogues: [], categories: ['edgetide', 'subflows', 'common', 'function', 'network', 'sequence'] },
  },
};
