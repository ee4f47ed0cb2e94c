// The configuration of the ClickOS contract guest, which reads only its definitions.
//
// It is long enough to need three chunks in xenstore, and the definitions come after the first 512 bytes. So a
// guest that is given only the first chunk, or the chunks out of order, or a template that nobody filled in, has no
// address to answer on.
//
// The next line has the characters that xenstore's tools and a shell are most likely to change on the way.
// A backslash \ and two \\, "double quotes", 'single quotes', \n that is no line break, \x41 that is no A, 100%.

define($IP $(EDGETIDE_ADDRESS), $PREFIX $(EDGETIDE_PREFIX), $GW $(EDGETIDE_GATEWAY), $MAC $(EDGETIDE_MAC));

source :: FromDevice;
sink :: ToDevice;

// ARP requests, ARP replies, IP, and everything else.
kind :: Classifier(12/0806 20/0001, 12/0806 20/0002, 12/0800, -);

source -> kind;
kind[0] -> ARPResponder($IP $MAC) -> sink;
kind[1] -> Discard;
kind[2]
  -> CheckIPHeader(14)
  -> IPFilter(allow icmp type echo)
  -> Print("echo \"request\"")
  -> ICMPPingResponder
  -> EtherMirror
  -> sink;
kind[3] -> Print("neither ARP nor IP") -> Discard;
