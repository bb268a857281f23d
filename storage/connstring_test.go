package storage

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzConnectionString(f *testing.F) {
	for _, text := range []string{
		"UseDevelopmentStorage=true",
		`"DefaultEndpointsProtocol=https;AccountName=north;AccountKey=YQ==;EndpointSuffix=example;"`,
		"TableEndpoint=http://localhost:1/a/;SharedAccessSignature=?sv=1&sig=a%3D",
		"AccountName=north;SharedAccessSignature=?",
		"AccountName=north;AccountKey=YQ==;DefaultEndpointsProtocol=http://localhost/",
		"=;;=",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Config{ConnectionString: text}.resolve()
		if err != nil {
			return
		}
		// With neither, the program would act as whoever is signed in on the machine.
		if (c.key == "") == (c.sas == "") {
			t.Errorf("the key is %q and the SAS is %q", c.key, c.sas)
		}
		for kind, endpoint := range c.endpoints {
			u, err := url.Parse(c.url(kind))
			if err != nil || u.RawQuery != c.sas || strings.Contains(endpoint, "?") || u.Scheme != "https" && !Loopback(u.Hostname()) {
				t.Errorf("the %s URL is %q, %v", kind, c.url(kind), err)
			}
		}
	})
}
