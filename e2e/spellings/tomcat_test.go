package spellings

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// The second connector is as lenient as Tomcat can be set to be.
const serverXML = `<Server port="-1"><Service name="Catalina">
  <Connector address="127.0.0.1" port="0"/>
  <Connector address="127.0.0.1" port="0" encodedSolidusHandling="decode" allowBackslash="true" relaxedPathChars="\"/>
  <Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
</Service></Server>`

const webXML = `<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
  <servlet><servlet-name>files</servlet-name><servlet-class>org.apache.catalina.servlets.DefaultServlet</servlet-class></servlet>
  <servlet-mapping><servlet-name>files</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
</web-app>`

var startedConnector = regexp.MustCompile(`Starting ProtocolHandler \["http-nio-127.0.0.1-auto-\d-(\d+)"\]`)

// startTomcat serves the site's pages as files, and returns the addresses of its two connectors.
func startTomcat(t *testing.T) (usual, lenient string) {
	home, base := cmp.Or(os.Getenv("CATALINA_HOME"), "/usr/share/tomcat10"), t.TempDir()
	files := map[string]string{
		"conf/server.xml":          serverXML,
		"conf/web.xml":             webXML,
		"conf/catalina.properties": "common.loader=${catalina.home}/lib/*.jar\ntomcat.util.scan.StandardJarScanFilter.jarsToSkip=*.jar\n",
		"webapps/ROOT/public/page": open,
		"temp/keep":                "",
	}
	for _, path := range guardedPaths {
		files["webapps/ROOT"+path] = guarded
	}
	for name, content := range files {
		name = filepath.Join(base, name)
		check.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		check.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}

	cmd := exec.CommandContext(t.Context(), filepath.Join(home, "bin", "catalina.sh"), "run") // it becomes the JVM
	cmd.Env = append(os.Environ(), "CATALINA_HOME="+home, "CATALINA_BASE="+base, "JAVA_OPTS=-Duser.language=en -XX:TieredStopAtLevel=1")
	log, err := cmd.StderrPipe()
	check.Must(t, err)
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; make test installs Tomcat, or set CATALINA_HOME", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed as the test ends
	giveUp := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	defer giveUp.Stop()

	var addresses []string
	var seen string
	for lines := bufio.NewScanner(log); len(addresses) < 2 && lines.Scan(); {
		seen += fmt.Sprintln(lines.Text())
		if match := startedConnector.FindStringSubmatch(lines.Text()); match != nil {
			addresses = append(addresses, "127.0.0.1:"+match[1])
		}
	}
	if len(addresses) < 2 {
		t.Fatalf("Tomcat did not start:\n%s", seen)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return addresses[0], addresses[1]
}
