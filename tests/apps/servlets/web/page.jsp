<%@ page contentType="text/plain;charset=UTF-8" %>${param.n * 2} <%= request.getServletPath() %> <jsp:include page="docs/a.txt"/>
