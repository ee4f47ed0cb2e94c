-- The fleet.db of a backup that 09ff41f made while it ran, with its agent’s token replaced.
PRAGMA user_version = 10;
CREATE TABLE services (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO services VALUES ('web', '{"service":{"name":"web","port":23876,"capacity":20,"replicas":{"min":1,"max":5},"health":"tcp","env":{"PASSWORD":{"secret":"password"}},"builds":{"main":{"runtime":"process","command":["node","-e","require(''net'').createServer().listen(process.env.PORT, process.env.HOST)"]}}},"images":{},"secrets":{"password":"52d35510019f64b1"},"revision":2}');
CREATE TABLE hosts (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO hosts VALUES ('a', '{"url":"http://127.0.0.1:35661","token":"the-token-of-an-agent","name":"a","leaving":false}');
CREATE TABLE targets (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO targets VALUES ('@sites/1', '[{"name":"north","networks":["192.0.2.0/24"],"fallback":[]}]');
INSERT INTO targets VALUES ('@name-servers/1', '[{"name":"extra","kind":"dns","listeners":[{"zone":"edge.test","hostname":"extra.ns.edge.test","address":"127.0.0.1","port":36699,"ttl":5}],"state":"live"}]');
INSERT INTO targets VALUES ('web', '{"count":2,"hold":{"kind":"pinned","since":1798944177486}}');
INSERT INTO targets VALUES ('web@north', '{"count":0,"hold":{"kind":"pinned","since":1798944177486}}');
CREATE TABLE instances (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO instances VALUES ('web-f0424c11d9', '{"reported":{"id":"web-f0424c11d9","service":"web","site":"default","build":"main","revision":1,"release":"77cf181db7650c45","runtime":"process","state":"ready","address":"127.11.187.2","port":23876,"version":1,"createdAt":1798944172341,"readyAt":1798944172608,"startup":{"image":"local","pull":1,"boot":39,"probe":219},"host":"a"},"since":1798944172634}');
INSERT INTO instances VALUES ('web-b737c71730', '{"reported":{"id":"web-b737c71730","service":"web","site":"default","build":"main","revision":2,"release":"77cf181db7650c45","runtime":"process","state":"ready","address":"127.11.187.3","port":23876,"version":1,"createdAt":1798944177569,"readyAt":1798944177697,"startup":{"image":"local","pull":0,"boot":36,"probe":84},"host":"a"},"since":1798944177701}');
CREATE TABLE revisions (
     service TEXT NOT NULL, revision INTEGER NOT NULL, time INTEGER NOT NULL, definition TEXT NOT NULL,
     PRIMARY KEY (service, revision)) STRICT;
INSERT INTO revisions VALUES ('web', 1, 1798944172199, '{"name":"web","port":23876,"capacity":10,"replicas":{"min":1,"max":5},"health":"tcp","env":{"PASSWORD":{"secret":"password"}},"builds":{"main":{"runtime":"process","command":["node","-e","require(''net'').createServer().listen(process.env.PORT, process.env.HOST)"]}}}');
INSERT INTO revisions VALUES ('web', 2, 1798944173540, '{"name":"web","port":23876,"capacity":20,"replicas":{"min":1,"max":5},"health":"tcp","env":{"PASSWORD":{"secret":"password"}},"builds":{"main":{"runtime":"process","command":["node","-e","require(''net'').createServer().listen(process.env.PORT, process.env.HOST)"]}}}');
CREATE TABLE samples (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, interval REAL NOT NULL, demand REAL, cpu INTEGER NOT NULL DEFAULT 0,
     PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
INSERT INTO samples VALUES ('web', 'default', 1798944172000, 1, null, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944173000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944174000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944175000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944176000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944177000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944178000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944179000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944180000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944181000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944182000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944183000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'default', 1798944184000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944174000, 1, null, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944175000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944176000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944177000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944178000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944179000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944180000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944181000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944182000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944183000, 1, 0, 0);
INSERT INTO samples VALUES ('web', 'north', 1798944184000, 1, 0, 0);
CREATE TABLE decisions (
     service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, decision TEXT NOT NULL) STRICT;
INSERT INTO decisions VALUES ('web', 'default', 1798944174029, '{"service":"web","site":"default","time":1798944174029,"demand":0,"forecast":0,"before":1,"after":1,"reason":"Forecast 0 needs 0 at 20 each. Raised to the minimum of 1."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944175005, '{"service":"web","site":"default","time":1798944175005,"demand":0,"forecast":0,"before":1,"after":1,"reason":"Forecast 0 needs 0 at 20 each. Damping keeps 1 for 120 s more."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944176018, '{"service":"web","site":"default","time":1798944176018,"demand":0,"forecast":0,"before":1,"after":1,"reason":"Forecast 0 needs 0 at 20 each. Damping keeps 1 for 118 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944176018, '{"service":"web","site":"north","time":1798944176018,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944177033, '{"service":"web","site":"default","time":1798944177033,"demand":0,"forecast":0,"before":1,"after":1,"reason":"Forecast 0 needs 0 at 20 each. Damping keeps 1 for 117 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944177033, '{"service":"web","site":"north","time":1798944177033,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944177486, '{"service":"web","site":"default","time":1798944177486,"demand":0,"forecast":null,"before":1,"after":2,"reason":"Held by a command: pinned at 2."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944177486, '{"service":"web","site":"north","time":1798944177486,"demand":0,"forecast":null,"before":0,"after":0,"reason":"Held by a command: pinned at 2."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944178013, '{"service":"web","site":"default","time":1798944178013,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each. Damping keeps 1 for 116 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944178013, '{"service":"web","site":"north","time":1798944178013,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944179013, '{"service":"web","site":"default","time":1798944179013,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each. Damping keeps 1 for 115 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944179013, '{"service":"web","site":"north","time":1798944179013,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944180015, '{"service":"web","site":"default","time":1798944180015,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each. Damping keeps 1 for 114 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944180015, '{"service":"web","site":"north","time":1798944180015,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944181009, '{"service":"web","site":"default","time":1798944181009,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each. Damping keeps 1 for 113 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944181009, '{"service":"web","site":"north","time":1798944181009,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944182036, '{"service":"web","site":"default","time":1798944182036,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each. Damping keeps 1 for 112 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944182036, '{"service":"web","site":"north","time":1798944182036,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944183016, '{"service":"web","site":"default","time":1798944183016,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each to leave 1% unserved (each likely to be busy 10% of the time or more). Damping keeps 1 for 111 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944183017, '{"service":"web","site":"north","time":1798944183017,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944184033, '{"service":"web","site":"default","time":1798944184033,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each to leave 1% unserved (each likely to be busy 10% of the time or more). Damping keeps 1 for 110 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944184033, '{"service":"web","site":"north","time":1798944184033,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each."}');
INSERT INTO decisions VALUES ('web', 'default', 1798944185040, '{"service":"web","site":"default","time":1798944185040,"demand":0,"forecast":0,"before":2,"after":2,"reason":"Held: pinned at 2. Automatic scaling would choose 1. Forecast 0 needs 0 at 20 each to leave 1% unserved (each likely to be busy 10% of the time or more). Damping keeps 1 for 109 s more."}');
INSERT INTO decisions VALUES ('web', 'north', 1798944185040, '{"service":"web","site":"north","time":1798944185040,"demand":0,"forecast":0,"before":0,"after":0,"reason":"Held: pinned at 2. Automatic scaling would choose 0. Forecast 0 needs 0 at 20 each to leave 1% unserved (each likely to be busy 10% of the time or more)."}');
CREATE TABLE predictor_state (key TEXT PRIMARY KEY, time INTEGER NOT NULL, state TEXT NOT NULL) STRICT;
INSERT INTO predictor_state VALUES ('["edgetide-loop-predictor","auto","web"]', 1798944174006, '{"model":{"model":{"track":{"recent":[0],"count":1,"quick":0,"level":0,"slow":0,"lasting":0,"baseline":0,"offsets":[{"last":0,"lately":0,"lasting":0},{"last":0,"lately":0,"lasting":0}]},"profiles":[{"means":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"visits":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"open":{"slot":5,"sum":0,"count":1}},{"means":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"visits":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"open":{"slot":149,"sum":0,"count":1}}],"cycles":{"distances":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"runs":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"season":0,"exact":0},"blend":{"weights":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"products":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"targets":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"errors":{"count":0,"quick":1,"slow":1,"scaled":{"above":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"weight":0},"byLevel":{}},"change":{"up":{"evidence":0,"sum":0,"count":0},"down":{"evidence":0,"sum":0,"count":0}},"changedAgo":null,"misses":[{"season":0,"mean":0},{"season":0,"mean":0}],"peak":0},"next":{"time":1798944174000,"interval":1}},"lastTime":1798944173000,"interval":1,"started":true}');
INSERT INTO predictor_state VALUES ('["edgetide-loop-predictor","auto","web@north"]', 1798944177002, '{"model":{"model":{"track":{"recent":[0,0],"count":2,"quick":0,"level":0,"slow":0,"lasting":0,"baseline":0,"offsets":[{"last":0,"lately":0,"lasting":0},{"last":0,"lately":0,"lasting":0}]},"profiles":[{"means":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"visits":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"open":{"slot":5,"sum":0,"count":2}},{"means":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"visits":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"open":{"slot":149,"sum":0,"count":2}}],"cycles":{"distances":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"runs":[0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"season":0,"exact":0},"blend":{"weights":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"products":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"targets":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"errors":{"count":1,"quick":0,"slow":0,"scaled":{"above":[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,0.5,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"weight":1},"byLevel":{"idle-3":{"above":[0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.7725887222397811,0.3862943611198906,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"weight":0.7725887222397811},"idle-2":{"above":[0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.22741127776021886,0.11370563888010943,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"weight":0.22741127776021886}}},"change":{"up":{"evidence":0,"sum":0,"count":0},"down":{"evidence":0,"sum":0,"count":0}},"changedAgo":null,"misses":[{"season":0,"mean":0},{"season":0,"mean":0}],"peak":0},"next":{"time":1798944177000,"interval":1}},"lastTime":1798944176000,"interval":1,"started":true}');
CREATE TABLE registries (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE deploys (
     id TEXT PRIMARY KEY, service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, deploy TEXT NOT NULL) STRICT;
INSERT INTO deploys VALUES ('web-f0424c11d9', 'web', 'default', 1798944172641, '{"id":"web-f0424c11d9","host":"a","service":"web","site":"default","build":"main","runtime":"process","time":1798944172641,"image":"local","pull":1,"boot":39,"probe":219}');
INSERT INTO deploys VALUES ('web-b737c71730', 'web', 'default', 1798944177701, '{"id":"web-b737c71730","host":"a","service":"web","site":"default","build":"main","runtime":"process","time":1798944177701,"image":"local","pull":0,"boot":36,"probe":84}');
CREATE TABLE ssh_keys (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE secrets (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO secrets VALUES ('password', '{"base64":"aHVudGVyMg==","version":"52d35510019f64b1","changedAt":1798944170414}');
CREATE TABLE supply (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL,
    ready INTEGER NOT NULL, desired INTEGER NOT NULL, capacity REAL NOT NULL, forecast REAL, cpu INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (service, site, time)) STRICT, WITHOUT ROWID;
INSERT INTO supply VALUES ('web', 'default', 1798944172000, 0, 1, 0, null, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944173000, 1, 1, 20, null, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944174000, 1, 1, 20, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944175000, 1, 1, 20, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944176000, 1, 1, 20, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944177000, 1, 2, 20, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944178000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944179000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944180000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944181000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944182000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944183000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'default', 1798944184000, 2, 2, 40, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944175000, 0, 0, 0, null, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944176000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944177000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944178000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944179000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944180000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944181000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944182000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944183000, 0, 0, 0, 0, 0);
INSERT INTO supply VALUES ('web', 'north', 1798944184000, 0, 0, 0, 0, 0);
CREATE TABLE spans (
    service TEXT NOT NULL, site TEXT NOT NULL, time INTEGER NOT NULL, id TEXT NOT NULL, stage TEXT NOT NULL,
    since INTEGER NOT NULL, host TEXT NOT NULL, build TEXT NOT NULL, reason TEXT,
    PRIMARY KEY (service, site, time, id, stage)) STRICT, WITHOUT ROWID;
INSERT INTO spans VALUES ('web', 'default', 1798944172370, 'web-f0424c11d9', 'pulling', 1798944172255, 'a', 'main', null);
INSERT INTO spans VALUES ('web', 'default', 1798944172634, 'web-f0424c11d9', 'booting', 1798944172370, 'a', 'main', null);
INSERT INTO spans VALUES ('web', 'default', 1798944177585, 'web-b737c71730', 'pulling', 1798944177513, 'a', 'main', null);
INSERT INTO spans VALUES ('web', 'default', 1798944177701, 'web-b737c71730', 'booting', 1798944177585, 'a', 'main', null);
CREATE TABLE profiles (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE host_notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO records VALUES ('edge.test', '[{"name":"edge.test","type":"TXT","value":"hello","ttl":3600}]');
CREATE TABLE certificates (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE acme_accounts (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE replica (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE INDEX decisions_by_service ON decisions (service, site);
CREATE INDEX deploys_by_service ON deploys (service, site);
CREATE INDEX decisions_by_time ON decisions (time);
CREATE INDEX deploys_by_time ON deploys (time);
CREATE INDEX decisions_that_change ON decisions (service, site, time) WHERE decision ->> 'before' <> decision ->> 'after';
