package gateway

import (
	"errors"
	"mime"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

// The errors here follow a setting's name, and quote no value: it may hold a password.

func parseListen(text string) (string, error) {
	if _, port, err := net.SplitHostPort(text); err != nil || !isPort(port) {
		return "", errors.New("must be host:port, such as 127.0.0.1:8080, or :8080 for every interface")
	}
	return text, nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func parseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()):
		return nil, errors.New("must be written as http://host:port or https://host:port")
	case u.User != nil:
		return nil, errors.New("takes no login")
	case u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("takes no path or query; a request keeps its own")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func parsePath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "*{}?#%") {
		return "", errors.New("must be a plain path such as /api, with no pattern, query or escape")
	}
	return route.Clean(text), nil
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func parseHost(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && !hostName.MatchString(text) {
		return "", errors.New("must be a name such as api.example.com, with no scheme, port or pattern")
	}
	return foldHost(text), nil
}

func parseStatus(text string) (int, error) {
	status, err := strconv.Atoi(text)
	if err != nil || status < 200 || status > 599 {
		return 0, errors.New("must be an HTTP status from 200 to 599")
	}
	return status, nil
}

func parseContentType(text string) (string, error) {
	if kind, _, err := mime.ParseMediaType(text); err != nil || !strings.Contains(kind, "/") {
		return "", errors.New("must be a media type such as application/json")
	}
	return text, nil
}

func parseHeaderSize(text string) (int, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < 1<<10 || size > 16<<20 {
		return 0, errors.New("must be a size from 1KiB to 16MiB, such as 64KiB")
	}
	return int(size), nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, errors.New("must be a whole number above 0")
	}
	return count, nil
}

// defaultPorts are those that a browser leaves out of an origin.
var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// parseOrigin returns an origin as browsers send it. The scheme may be an app's own.
func parseOrigin(text string) (string, error) {
	if text == anyOrigin {
		return text, nil
	}
	malformed := errors.New("takes origins such as https://app.example.com, with no path or pattern, or * for all")
	text = strings.TrimSuffix(strings.ToLower(text), "/")
	u, err := url.Parse(text)
	if err != nil || text != u.Scheme+"://"+u.Host || strings.HasSuffix(text, ":") {
		return "", malformed
	}
	if _, err := parseHost(u.Hostname()); err != nil {
		return "", malformed
	}
	return strings.TrimSuffix(text, defaultPorts[u.Scheme]), nil
}
