package servertls_test

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-dev/weir/internal/servertls"
	"github.com/weir-dev/weir/internal/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

func TestRotation(t *testing.T) {
	oldCA, newCA := testenv.NewCA(t), testenv.NewCA(t)
	old, next := oldCA.Issue(t, "old"), newCA.Issue(t, "new")
	synctest.Test(t, func(t *testing.T) {
		config, err := servertls.Load(servertls.Files{Cert: old.CertFile, Key: old.KeyFile, ClientCA: oldCA.CertFile}, quiet)
		testenv.Must(t, err)
		expect := func(when string, certificate testenv.Certificate, ca *testenv.CA) {
			time.Sleep(time.Second)
			got, err := config.GetConfigForClient(nil)
			testenv.Must(t, err)
			if !bytes.Equal(got.Certificates[0].Certificate[0], certificate.TLS.Certificate[0]) ||
				!got.ClientCAs.Equal(ca.Pool) || got.ClientAuth != tls.RequireAndVerifyClientCert {
				t.Errorf("%s: the wrong files are in use", when)
			}
		}
		expect("at first", old, oldCA)
		testenv.Must(t, os.Rename(next.CertFile, old.CertFile))
		expect("with the key yet to come", old, oldCA)
		testenv.Must(t, os.Rename(next.KeyFile, old.KeyFile))
		expect("with both", next, oldCA)
		testenv.Must(t, os.Remove(oldCA.CertFile))
		expect("with no client CA", next, oldCA)
		testenv.Must(t, os.Rename(newCA.CertFile, oldCA.CertFile))
		expect("with a new client CA", next, newCA)
	})
}

func TestBadFilesAreNamed(t *testing.T) {
	good, junk := testenv.NewCA(t).Issue(t, "weir"), testenv.WriteFile(t, "junk.pem", "junk")
	for _, files := range []servertls.Files{{Cert: junk, Key: good.KeyFile}, {Cert: good.CertFile, Key: good.KeyFile, ClientCA: junk}} {
		if _, err := servertls.Load(files, quiet); err == nil || !strings.Contains(err.Error(), junk) {
			t.Errorf("%+v: got %v", files, err)
		}
	}
}
