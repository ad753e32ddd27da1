<?xml version="1.0" encoding="UTF-8"?>
<!-- Pulsar's POMs name other repositories. Only Maven Central is used. -->
<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
  <mirrors>
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nowhere</url>
      <blocked>true</blocked>
    </mirror>
  </mirrors>
</settings>
